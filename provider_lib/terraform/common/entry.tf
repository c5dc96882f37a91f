# What this call asks for, and the entry of vmfit.placements.json that answers it. Nothing here may
# fail on an entry that is missing or stale, since `vmfit lock` reads the question from that plan.

locals {
  key             = trimspace(coalesce(var.key, var.name))
  placements_file = coalesce(var.placements_file, "${path.root}/vmfit.placements.json")
  is_generated    = var.locked != null

  # nonsensitive() wants a value that is sensitive. Each id inside stays as sensitive as it was.
  block   = { for field, value in nonsensitive(sensitive(local.module.block)) : lower(field) => value }
  regions = merge({}, nonsensitive(sensitive(lookup(local.block, "regions", null))))
  plain   = { for field, value in local.block : field => value if contains(["ssh_user", "adopted"], field) }

  # A disk's id or snapshot may be unknown if its place is beside it. So these stay out of `asked`.
  disk_entries = flatten([var.data_disks])
  referring_fields = [
    for entry in local.disk_entries : [
      for field, place in { id = "zone", from_snapshot = "region" } : field
      if contains(try(keys(entry), []), field) && try(entry[place], null) != null
    ]
  ]
  disk_references = merge({}, [
    for position, fields in local.referring_fields :
    { for field in fields : "data_disks.${position}.${field}" => local.disk_entries[position][field] }
  ]...)
  plain_disks = [
    for position, fields in local.referring_fields : [
      local.disk_entries[position],
      try(merge(local.disk_entries[position], { for field in fields : field => "(computed)" }), null),
    ][min(1, length(fields))]
  ]

  asked = {
    for field, value in merge(local.spec, local.options, {
      data_disks           = [var.data_disks, local.plain_disks][min(1, length(local.disk_references))]
      name                 = var.name
      module               = local.module.name
      fleet                = try({ for field, value in var.fleet : field => value if value != null }, null)
      limits               = var.limits
      (local.module.cloud) = length(local.plain) > 0 ? local.plain : null
    }) : field => value if value != null
  }

  region_fields = flatten([
    for region, fields in local.regions : [
      for field, value in merge({}, nonsensitive(sensitive(fields))) :
      { path = "regions.${region}.${field}", value = value, is_subnets = lower(field) == "subnets" }
    ]
  ])

  # The team's own ids, by their paths. The file has the paths, and never the ids.
  ids = merge(
    local.module.ids,
    { for field, value in local.block : field => value if !contains(["ssh_user", "adopted", "regions", "extra"], field) },
    { for entry in local.region_fields : entry.path => entry.value if !entry.is_subnets },
    merge({}, [
      for entry in local.region_fields :
      { for zone, subnet in merge({}, nonsensitive(sensitive(entry.value))) : "${entry.path}.${zone}" => subnet }
      if entry.is_subnets
    ]...),
  )

  # Which of them are given decides which resources exist. Any of these may be unknown.
  given = {
    for path, fact in merge(
      { for region in keys(local.regions) : "regions.${region}" => "given" },
      {
        for path, value in merge(local.ids, { ssh_public_key = local.ssh_key, allow_from = local.given_sources }) :
        path => try(trimspace(join("", compact(flatten([value])))) == "" ? "" : "given", "given")
      },
      { for path, id in local.disk_references : path => id == null ? "" : try(issensitive(id), false) ? "given" : id },
      local.module.facts,
    ) : path => nonsensitive(sensitive(fact))
  }

  # For each call to decode the whole file would take seconds in a root of fifty. So it cuts out its
  # own entry by vmfit's indents, and decodes the whole only if the file is laid out otherwise.
  entries = [
    for path in [local.placements_file] : try(
      jsondecode("{${split("\n      }", split(
        "\n      ${jsonencode(local.key)}: {",
        split("\n    }", split("\n    ${jsonencode(terraform.workspace)}: {", file(path))[1])[0],
      )[1])[0]}}"),
      jsondecode(trimprefix(file(path), "\ufeff")).workspaces[terraform.workspace][local.key],
      null,
    )
    if !local.is_generated
  ]
  entry     = try([for entry in local.entries : entry if entry.settings.version == local.format][0], null)
  is_placed = local.is_generated || local.entry != null
  is_stale  = !local.is_generated && jsonencode(local.asked) != try(jsonencode(local.entry.asked), "")

  entry_given = try(local.entry.given, {})
  is_given_otherwise = anytrue([
    for path in keys(merge(local.given, local.entry_given)) :
    lookup(local.given, path, "") != lookup(local.entry_given, path, "")
    # An id that was unknown when the file was written may be any.
    if !startswith(path, "data_disks.") || lookup(local.entry_given, path, "") != "given"
  ])

  # `destroy` goes on without an entry.
  nothing = {
    is_fleet = false, placement = null, count = 0, hourly_price = null, ssh_user = "", adopted = null
    sizing   = { shares = {}, waiting = [], idle = {} }, has_own_subnet = false
    numbers  = [], machines = {}, group = null, zones = [], joins = null
    own      = { subnet = null, security_groups = [], allow_from = [] }
    shared = {
      for role in ["deny", "firewall", "key", "network", "network_tag", "networks", "peers", "placement", "resource-group", "subnet"] :
      role => null
    }
  }

  placed = [for settings in [var.locked, try(local.entry.settings, null), local.nothing] : settings if settings != null][0]
  parts  = merge(local.placed.machines, { for group in local.placed.group[*] : "group" => group })
  own = merge(local.placed.own, {
    for field, path in try(local.placed.joins.paths, {}) : field => lookup(local.ids, path, null)
  })

  data_disks = merge({}, [
    for number, machine in local.placed.machines : {
      for disk in machine.record.placement.data_disks : "${number}/disk-${disk.slot}" => {
        number = number, role = "disk-${disk.slot}", label = lookup(disk, "name", "disk-${disk.slot}")
        retain = lookup(disk, "retain", false), id = lookup(disk, "id", null), mount = lookup(disk, "mount", null)
      }
      # An adopted VM's own disks are attached already.
      if lookup(disk, "id", null) == null || local.placed.adopted == null
    }
  ]...)

  # By disk, the id or the snapshot that the file has only the path of.
  referred = merge({}, [
    for number, machine in local.placed.machines :
    {
      for role, path in lookup(machine, "references", {}) : "${number}/${role}" => lookup(local.disk_references, path, null)
      if contains(keys(local.data_disks), "${number}/${role}")
    }
  ]...)
  given_disk_ids = { for key, disk in local.disks : key => lookup(local.referred, key, disk.id) if disk.id != null }

  # Every resource takes its settings from here, so no -target goes round the pin's checks.
  settings = [local.placed, terraform_data.pin.id][0]
  shared   = local.settings.shared
  region   = try(local.settings.placement.region, null)
  machines = { for number, machine in local.settings.machines : number => machine if local.settings.adopted == null }
  adopted  = { for number, machine in local.settings.machines : number => machine if local.settings.adopted != null }
  disks    = [local.data_disks, terraform_data.pin.id][0]
  new_disks = {
    for key, disk in local.disks :
    key => merge(disk, local.settings.machines[disk.number].disks[disk.role]) if disk.id == null
  }
}
