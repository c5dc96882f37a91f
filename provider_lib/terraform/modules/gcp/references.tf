# Written by `make generate`, from common/references.tf. Do not edit it.

# Joins what stays a Terraform reference to the file's settings. Each result is, byte for byte, what
# vmfit's Python gives for the same value: one other byte would replace a VM. A generated root's
# settings come joined already.

locals {
  joins = local.placed.joins
  space = "\\t-\\r\\x1c-\\x20\\x85\\p{Z}"

  security_groups = distinct(compact(flatten([local.own.security_groups])))
  given_image     = try(local.joins.paths.image, null) == null ? null : nonsensitive(sensitive(try(trimspace(local.own.image), null)))
  # By machine, the team's image, or null for ours.
  images = { for key, part in local.parts : key => try(local.joins.paths.image, null) == null ? part.record.image : local.given_image }

  given_extra    = merge({}, lookup(local.block, "extra", null))
  extra          = merge({ for name in local.module.extra : name => null }, values(local.given_extra)...)
  unknown_extras = setsubtract(flatten([for role, arguments in local.given_extra : formatlist("${role}.%s", keys(arguments))]), formatlist("vm.%s", local.module.extra))
}

# allow_from
locals {
  source_words  = compact([for word in split(",", join(",", compact(flatten([var.allow_from])))) : trimspace(word)])
  given_sources = distinct([for word in local.source_words : strcontains(word, "/") ? word : "${word}/32"])
  sources       = local.is_generated ? local.own.allow_from : local.given_sources
}

# labels. Each module has its cloud's rules, which make `valid_labels` of these.
locals {
  given_labels = [for key, value in var.labels : { key = trimspace(key), value = value == null ? "" : trimspace(value) }]
  labels       = { for key, values in { for label in local.valid_labels : label.key => label.value... } : key => values[0] }
  label_keys   = [for label in local.valid_labels : try(local.joins.labels_ignore_case, false) ? lower(label.key) : label.key]
  missing_labels = [
    for key in try(local.joins.required_labels, []) : key
    if join("", [for label in local.given_labels : label.value if label.key == key]) == ""
  ]
}

# ssh_public_key, and the names that end in a digest of it or of the image.
locals {
  key_text  = nonsensitive(sensitive(join("\n", [for text in compact(flatten([var.ssh_public_key])) : trimprefix(trimspace(text), "\ufeff")])))
  key_lines = [for line in split("\n", local.key_text) : trimspace(line) if length(regexall("^\\s*[^\\s#]", line)) > 0]
  ssh_keys  = distinct([for line in local.key_lines : join(" ", regexall("[^${local.space}]+", line))])
  ssh_key   = join("\n", local.ssh_keys)
  bare_keys = [for key in local.ssh_keys : regex("^\\S*(?: \\S+)?", key)]
  login     = join("\n", [for key in local.ssh_keys : "${local.placed.ssh_user}:${key}"])

  # As Python's json.dumps() writes a string: all but printable ASCII as UTF-16 units.
  base64_digits = split("", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  dumped = {
    for name, text in { key = local.ssh_key, login = local.login, group = local.given_image == null ? "" : local.given_image } :
    name => format("\"%s\"", join("", flatten([
      for run in regexall("([ -~]*)([^ -~]*)", text) : [
        replace(run[0], "/[\"\\\\]/", "\\$0"),
        [
          for unit in regexall("[01]{16}", join("", [
            for digit in regexall("[^=]", textencodebase64(run[1], "UTF-16BE")) : format("%06b", index(local.base64_digits, digit))
          ])) : parseint(unit, 2) == 10 ? "\\n" : format("\\u%04x", parseint(unit, 2))
        ],
      ]
    ])))
  }
  names = {
    for role in ["key", "group"] :
    role => local.joins == null ? null : "${local.joins.stem}-${substr(sha256("${local.joins.digest_start}${local.dumped[role]}]"), 0, 8)}-${role}"
  }
  # A new image makes a new group.
  group_name = try(local.joins.paths.image, null) == null ? null : local.names.group
}

# user_data, after our boot script in the multipart form that cloud-init reads.
locals {
  user_data = replace(replace(trimprefix(var.user_data == null ? "" : var.user_data, "\ufeff"), "\r\n", "\n"), "/^[${local.space}]+/", "")
  users_part = (
    local.user_data == "" || length(regexall("^(?i:content-type|mime-version):", local.user_data)) > 0 ? local.user_data :
    length(regexall("[^\\x00-\\x7f]", local.user_data)) == 0 ? "Content-Type: text/plain\n\n${local.user_data}" :
    join("\n", concat(
      ["Content-Type: text/plain; charset=\"utf-8\"", "Content-Transfer-Encoding: base64", ""],
      regexall(".{1,76}", base64encode(local.user_data)),
      [""],
    ))
  )

  # What replaces an older VM with no new entry. GCP takes a new key in place.
  first_boot_digest = nonsensitive(sensitive(substr(sha256("${local.user_data_digest}${local.module.cloud == "gcp" ? "" : local.ssh_key}"), 0, 12)))

  # On EC2 a VM is stopped for a mounted volume to come off, and only new user data starts it again.
  table_ends = {
    for number, lines in {
      for key, id in local.referred :
      local.data_disks[key].number => "referred ${nonsensitive(sensitive(substr(sha256(id == null ? "" : id), 0, 12)))}\n"...
      if local.module.cloud == "aws" && local.data_disks[key].id != null && local.data_disks[key].mount != null
    } : number => join("", lines)
  }

  # git may have given the script other line ends.
  installers = {
    for key, part in local.parts : key => [
      for boot in [[part.boot, try(part.boot.newest, null)][
        !can(part.boot.newest) ? 0 : try(terraform_data.older_script[part.boot.version].input != local.first_boot_digest, false) ? 1 : 0
      ]] :
      replace(replace(file("${path.module}/boot-${boot.version}.sh"), "\r\n", "\n"), "@TABLE@\n", "${boot.table}${lookup(local.table_ends, key, "")}")
    ][0]
    if try(part.boot, null) != null
  }
  # EC2 has the keys in the user data too, unless the key pair serves for good.
  key_installers = {
    for key, part in local.parts :
    key => length(local.bare_keys) > (try(part.takes_new_keys, false) ? 0 : 1) ? replace(
      replace(file("${path.module}/keys.sh"), "\r\n", "\n"), "@KEYS@\n", "${part.key_login}\n${join("\n", local.bare_keys)}\n"
    ) : ""
    if can(part.key_login) && contains(keys(local.entry_given), "ssh_public_key")
  }
  scripts = {
    for key in keys(merge(local.installers, local.key_installers)) :
    key => "${lookup(local.installers, key, "#!/bin/bash\n")}${lookup(local.key_installers, key, "")}"
  }
  mime_parts = {
    for key, installer in local.scripts : key => compact([
      "Content-Type: text/cloud-boothook\n\n${installer}",
      "Content-Type: text/cloud-config\n\n#cloud-config\nssh_pwauth: false\n",
      local.users_part,
    ])
  }
  boundaries = { for key, parts in local.mime_parts : key => "vmfit-${substr(sha256(join("", parts)), 0, 32)}" }
  cloud_init = merge({ for key in keys(local.parts) : key => local.user_data }, {
    for key, boundary in local.boundaries : key => local.scripts[key] == "#!/bin/bash\n" ? local.user_data : join("", [
      "Content-Type: multipart/mixed; boundary=\"${boundary}\"\nMIME-Version: 1.0\n\n",
      join("", [for part in local.mime_parts[key] : "--${boundary}\n${part}\n"]),
      "--${boundary}--\n",
    ])
  })

  # Each module says what its `boot_texts` are. These two go only to arguments that are sensitive
  # as a whole, where one more mark would show as an update.
  boot_data   = { for key, text in local.boot_texts : key => nonsensitive(sensitive(text == "" ? null : text)) }
  boot_base64 = { for key, text in local.boot_texts : key => nonsensitive(sensitive(text == "" ? null : base64encode(text))) }
  boot_bytes  = max(0, [for text in values(local.boot_texts) : floor(length(base64encode(text)) * 3 / 4) - length(regexall("=", base64encode(text)))]...)
}

# Machines keep an older boot script for as long as their user data and key are those first seen here.
resource "terraform_data" "older_script" {
  for_each = toset([for part in values(local.parts) : part.boot.version if can(part.boot.newest)])
  input    = local.first_boot_digest

  lifecycle {
    ignore_changes = [input]

    # As in the pin.
    create_before_destroy = true
  }
}

# What the cloud would refuse at the apply. No message quotes a value, which may be a secret.
locals {
  key_forms = {
    "ssh-ed25519" = "AAAAC3NzaC1lZDI1NTE5AAAAI[\\w+/]{43}"
    "ssh-rsa"     = "AAAAB3NzaC1yc2EA([\\w+/]{4})+([\\w+/]{2}==|[\\w+/]{3}=)?"
    ecdsa         = "AAAAE2VjZHNhLXNoYTIt[\\w+/]+=*"
  }
  key_pattern = join("|", [for kind in local.module.key_kinds : "${kind}\\S*[ \\t]+${local.key_forms[kind]}"])

  objections = {
    user_data = (
      local.module.name == "gcp-tpu" && local.user_data != "" && !startswith(local.user_data, "#!") ?
      "is no script, and a TPU VM runs only scripts. Start it with a line such as #!/bin/bash." :
      local.boot_bytes <= try(local.joins.most_boot_bytes, local.boot_bytes) ? "" :
      "is ${local.boot_bytes} bytes with vmfit's boot script, over the cloud's limit of ${try(local.joins.most_boot_bytes, 0)}. Shorten it, or have it download the rest."
    )
    ssh_public_key = (
      strcontains(local.key_text, "PRIVATE KEY") ? "this is a private key. Give the text of its .pub file." :
      length(local.key_lines) > try(local.joins.most_keys, length(local.key_lines)) ? "there are too many. Give at most ${try(local.joins.most_keys, 0)}." :
      alltrue([for line in local.key_lines : length(regexall("^(${local.key_pattern})([ \\t].*)?$", line)) > 0]) ? "" :
      "this is not one whole OpenSSH public key that the cloud takes. Give the text of a .pub file, not its path: one line that starts with ${join(" or ", local.module.key_kinds)}."
    )
    labels = (
      contains(local.given_labels[*].key, "") ? "a label has no name. Give it one." :
      anytrue([for key in local.label_keys : startswith(lower(key), "vmfit-")]) ? "names that start with vmfit- are ours. Rename it." :
      length(distinct(local.label_keys)) < length(local.label_keys) ? "two names are the same label on this cloud. Rename one." :
      length(local.label_keys) > try(local.joins.most_labels, length(local.label_keys)) ? "there are too many. Give at most ${try(local.joins.most_labels, 0)}." :
      length(local.missing_labels) > 0 ? "the policy requires ${join(", ", local.missing_labels)}. Add each, with a value." : ""
    )
    image = local.given_image == null ? "" : (
      length(regexall("^(?:${try(local.joins.image_form[0], ".*")})$", local.given_image)) > 0 ? "" :
      "this is not an image's id. ${try(local.joins.image_form[1], "")}"
    )
    allow_from = (
      length(local.given_sources) > try(local.joins.most_sources, length(local.given_sources)) ? "there are too many. Give at most ${try(local.joins.most_sources, 0)}." :
      anytrue([for source in local.given_sources : try(tonumber(split("/", source)[1]) < local.joins.shortest_prefix, false)]) ?
      "the policy bars ports that are open to all. Give ranges no wider than a /${try(local.joins.shortest_prefix, 0)}." :
      alltrue([for source in local.given_sources : try(cidrsubnet(source, 0, 0) == source && !strcontains(source, ":"), false)]) ? "" :
      "each must be an IPv4 address, or a range that starts at its first address. Write it as 203.0.113.7, 10.0.0.0/8, or 0.0.0.0/0 for everyone."
    )
  }
  problems = { for field, text in local.objections : field => nonsensitive(sensitive(text)) }
}
