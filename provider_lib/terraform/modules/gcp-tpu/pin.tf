# Written by `make generate`, from common/pin.tf. Do not edit it.

# The pin: the state's copy of the placements that were last applied, which the file must agree with.
#
# A plan shows either a value's old self, if its changes are ignored, or its new one. To check the
# old pin and store the new in one update, entries take turns at two slots, `even` and `odd`:
# - An entry writes its own slot, as a map, of which ignore_changes keeps only the key "-".
# - It reads the other, as an object, of which ignore_changes keeps the whole. That must hold the
#   pin that the entry supersedes. A file that is a turn behind the state finds a newer one there.
# - `first_TURN` keeps what was first written in this turn, and so tells two rivals for it apart.

locals {
  turn       = try(local.entry.pin.turn, "even")
  other_turn = local.turn == "even" ? "odd" : "even"

  question = jsonencode({
    format = local.format, key = local.key, file = local.placements_file, workspace = terraform.workspace, asked = local.asked
  })

  # JSON in single quotes, which a plan leaves as one plain line. Members that are alike share one.
  record_of = { for key, part in local.parts : key => replace(replace(jsonencode(part.record), "'", "\\u0027"), "\"", "'") }
  records   = [for record, keys in { for key, record in local.record_of : record => key... } : "${join(",", keys)} ${record}"]
  pin_id    = local.is_generated ? "" : substr(sha256(jsonencode(local.records)), 0, 12)

  # Only a new VM runs new user data.
  user_data_digest = nonsensitive(sensitive(local.user_data == "" ? "" : sha256("${try(local.placed.scope, "")}${local.user_data}")))

  run_lock = "Run `vmfit lock --engine tofu`, or `--engine terraform`, and commit the file."
}

resource "terraform_data" "pin" {
  input = {
    question        = local.is_generated ? null : replace(replace(local.question, "'", "\\u0027"), "\"", "'")
    given           = [local.given, null][local.is_generated ? 1 : 0]
    provider_region = local.is_stale ? local.provider_region : null
    records         = sensitive(local.records) # No secret. A plan shows them once, in record.tf.
    image           = local.given_image
    referred        = local.referred

    # A change to one of these replaces what names it. They are maps, as replace_triggered_by needs.
    # Of an Azure subnet only the network counts, since a card can change subnets within one.
    vm = tomap({
      for number, machine in local.placed.machines :
      number => nonsensitive(sensitive(substr(sha256(jsonencode([
        machine.fixed_for_life, local.images[number], local.user_data_digest,
        [
          for name in lookup(machine, "fixed_references", []) : toset(compact(flatten([try(local.own[name], local.extra[name], "")])))
          if !local.is_generated || name != "identity" # There each member has its own, for a rollout in batches.
        ],
      ])), 0, 12)))
    })
    disk   = tomap({ for key, disk in local.data_disks : key => local.placed.machines[disk.number].record.placement.zone })
    subnet = nonsensitive(sensitive(substr(sha256(replace(lower(jsonencode(local.own.subnet)), "/.subnets\\/.*/", "")), 0, 8)))

    (local.turn)          = tomap({ pin = local.pin_id })
    (local.other_turn)    = { pin = "" }
    "first_${local.turn}" = local.pin_id
  }

  # What a generated fleet's members were sent, for a rollout in batches to send the later ones again.
  triggers_replace = try(sensitive(jsonencode(local.placed.sent_options)), null)

  lifecycle {
    ignore_changes = [input.even["-"], input.odd["-"], input.first_even, input.first_odd]

    # It would inherit this from a managed group in the plan but not in the state, which is a cycle.
    create_before_destroy = true

    # These are not preconditions, which would keep the question out of the plan.
    postcondition {
      condition     = local.is_placed
      error_message = "${local.key}: ${local.placements_file} has no entry for it in the workspace ${terraform.workspace}. ${local.run_lock}"
    }

    postcondition {
      condition     = !local.is_placed || !local.is_stale
      error_message = "${local.key}: its spec has changed since ${local.placements_file} was written. ${local.run_lock}"
    }

    postcondition {
      condition     = local.entry == null || local.is_stale ? true : !local.is_given_otherwise
      error_message = "${local.key}: a subnet, key, disk's id or other option has come or gone since ${local.placements_file} was written. ${local.run_lock}"
    }

    postcondition {
      condition = local.entry == null ? true : (
        self.input["first_${local.turn}"] == local.pin_id &&
        contains(["", local.pin_id, try(local.entry.pin.supersedes, "")], self.input[local.other_turn].pin)
      )
      error_message = "${local.key}: the state has other placements than ${local.placements_file} was written for, as after a failover or a revert. ${local.run_lock}"
    }

    postcondition {
      condition     = length(local.unknown_extras) == 0
      error_message = "${local.key}: ${local.module.cloud}.extra: this module cannot pass on ${join(", ", local.unknown_extras)}. Under vm it takes ${join(", ", local.module.extra)}."
    }

    postcondition {
      condition     = local.problems.user_data == ""
      error_message = "${local.key}: user_data ${local.problems.user_data}"
    }

    postcondition {
      condition     = local.problems.ssh_public_key == ""
      error_message = "${local.key}: ssh_public_key: ${local.problems.ssh_public_key}"
    }

    postcondition {
      condition     = local.problems.labels == ""
      error_message = "${local.key}: labels: ${local.problems.labels}"
    }

    postcondition {
      condition     = local.problems.image == ""
      error_message = "${local.key}: image: ${local.problems.image}"
    }
    postcondition {
      condition     = local.problems.allow_from == ""
      error_message = "${local.key}: allow_from: ${local.problems.allow_from}"
    }
  }
}
