"""`renamed_from`, as the commands that need no engine see it."""

import json

import pytest

from provider_lib.errors import SpecError, VmfitError
from provider_lib.store.lock import Locked
from provider_lib.store.locked_disk import LockedDisk
from tests.docs_examples import blocks
from tests.planner.support import DATA, EAST, World, unwrapped, vmfit

DB = EAST | DATA
KEPT = EAST | {"data_disks": [{"size": 200, "mount": "/data", "retain": True}]}
POOL = EAST | {"count": 2}


def was(*names, spec=DB):
    return spec | {"renamed_from": list(names)}


def followed(plan):
    assert not plan.removed
    return {one.name: (one.former_key, one.change.kind) for one in plan.launches()}


def test_a_chain_is_followed_from_whichever_name_a_deployment_has_reached():
    for present in ("a", "b"):
        world = World()
        world.up({present: DB})
        assert followed(world.up({"c": was("a", "b")})) == {"c": (present, "kept")}
        assert followed(world.up({"c": was("a", "b")})) == {"c": (None, "kept")}
        assert followed(world.up({"c": DB})) == {"c": (None, "kept")}


def test_the_manuals_example_keeps_its_machine(folder):
    (text,) = blocks("docs/reference/manifest.md", "yaml", under="Renaming")
    folder.write("machines.yaml", text.replace(", renamed_from: db", "").replace("postgres", "db"))
    vmfit("lock")
    folder.write("machines.yaml", text)
    assert vmfit("lock").stdout.startswith("renamed postgres: was db\n")


@pytest.mark.parametrize("managed", [False, True])
def test_a_fleet_is_followed_by_the_state_alone(managed):
    world, fleet = World(), POOL | {"managed": managed}
    world.up(fleets={"pool": fleet})
    plan = World(state=world.state).plan(fleets={"herd": was("pool", spec=fleet)})
    assert {kind for _, kind in followed(plan).values()} == {"kept"}
    assert plan.fleets["herd"].template.former_key == "pool"


def test_a_renamed_machine_is_not_left_out_or_removed_when_it_is_given_up_on():
    world = World()
    world.up({"db": DB})
    assert followed(world.plan({"pg": was("db")}, skip={"pg"})) == {"pg": ("db", "kept")}
    refused = world.plan({"pg": was("db", spec=DB | {"cpus": 4000})})
    assert (list(refused.refusals), refused.removed) == (["pg"], {})


def test_a_disk_that_was_kept_under_the_former_name_is_not_passed_over():
    placed = World().up({"db": KEPT}).machines["db"].placement
    kept = {"vol-1": LockedDisk.of("db", placed, placed.data_disks[0])}
    with pytest.raises(VmfitError, match="pg would get a blank disk"):
        World(Locked(disks=kept)).plan({"pg": was("db", spec=KEPT)})


def test_a_rename_needs_no_room_under_a_limit():
    world = World()
    budget = {"budget": world.up({"db": DB}).total_usd * 1.1}
    assert followed(world.plan({"pg": was("db")}, limits=budget)) == {"pg": ("db", "kept")}


@pytest.mark.parametrize(
    ("running", "sections", "message"),
    [
        ({"db": DB, "pg": DB}, [{"pg": was("db")}], "db and pg are each deployed"),
        ({"a": DB, "b": DB}, [{"c": was("a", "b")}], "a and b are each deployed"),
        ({"postgres": DB}, [{"pg": was("postgress")}], "has no postgress. Did you mean postgres"),
        ({"db": DB}, [{}, {"pool": was("db", spec=POOL)}], "db is a machine, and a fleet cannot"),
    ],
)
def test_a_rename_that_would_be_a_removal_is_refused(running, sections, message):
    world = World()
    world.up(running)
    with pytest.raises(SpecError, match=message):
        world.plan(*sections)


def test_a_former_name_may_end_in_any_number(folder):
    folder.manifest(machines={"a": was("w-" + "9" * 5000)}, fleets={"w": POOL})
    assert "a" in vmfit("plan", "--json").json["machines"]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"machines": {"a": was("b"), "b": was("a")}}, "A swap goes through a third name"),
        ({"machines": {"db": DB, "old": was("db")}}, "'db' is still an entry's name"),
        ({"machines": {"a": was("db"), "b": was("db")}}, "a is renamed from 'db' too"),
        ({"machines": {"db": was("db")}}, "that is its present name"),
        ({"machines": {"a": was("w-0")}, "fleets": {"w": POOL}}, "a member of the fleet w"),
        ({"machines": {"a": DB | {"renamed_from": {"b": 1}}}}, "machines.a.renamed_from: "),
        ({"defaults": {"renamed_from": "db"}}, "Only a manifest's entry has it"),
    ],
)
def test_what_no_engine_could_follow_is_bad_input(folder, sections, message):
    folder.manifest(**sections)
    said = unwrapped(vmfit("plan", code=2).stderr)
    assert message in said
    assert "machines.yaml" in said


def test_plan_lock_and_diff_show_one_rename(folder):
    folder.manifest(machines={"db": DB}, fleets={"pool": POOL})
    vmfit("lock")
    old_lock = folder.write("old.lock", folder.lock.read_text())
    old = folder.write("old.yaml", (folder.path / "machines.yaml").read_text())
    placed = folder.entries()["db"]["placement"]
    renamed = {"pg": DB | {"renamed_from": " db "}}
    folder.manifest(machines=renamed, fleets={"herd": was("pool", spec=POOL)})

    assert "Renamed: db to pg.\nRenamed: pool to herd." in vmfit("plan").stdout
    assert vmfit("lock").stdout.splitlines()[:-1] == [
        "renamed herd-0 to herd-1: was pool",
        "renamed pg: was db",
        "renamed herd: was pool",
    ]
    assert folder.entries()["pg"]["placement"] == placed
    assert "db" not in folder.entries()
    vmfit("lock", "--check")
    for sides in ([old, "machines.yaml"], [old_lock, folder.lock]):
        changes = vmfit("diff", *sides, "--fail-on-replace", "--json").json["changes"]
        assert [(one["name"], one["change"], one["renamed_from"]) for one in changes] == [
            ("herd-0", "renamed", "pool-0"),
            ("herd-1", "renamed", "pool-1"),
            ("pg", "renamed", "db"),
        ]


@pytest.mark.parametrize(("spec", "words"), [(DB, "loses"), (KEPT, "leaves")])
def test_a_rename_without_the_field_fails_the_gate_retained_or_not(folder, spec, words):
    old = folder.manifest("old.yaml", machines={"db": spec})
    new = folder.manifest("new.yaml", machines={"postgres": spec})
    said = vmfit("diff", old, new, "--fail-on-replace", "--format", "markdown", code=1)
    assert f"**{words} data disk /data" in said.stdout


def test_a_rename_does_not_hide_a_replacement(folder):
    old = folder.manifest("old.yaml", machines={"db": DB})
    new = folder.manifest("new.yaml", machines={"pg": was("db") | {"regions": "us-west-2"}})
    [change] = vmfit("diff", old, new, "--fail-on-replace", "--json", code=1).json["changes"]
    assert (change["change"], change["renamed_from"]) == ("replaced", "db")


def test_a_written_root_moves_the_module_and_keeps_its_names_in_the_cloud(folder):
    def written(*flags, **machines):
        folder.manifest(machines={name: spec | {"ports": 22} for name, spec in machines.items()})
        vmfit("terraform", "--out", "roots", *flags)
        root = json.loads((folder.path / "roots/aws/vmfit.tf.json").read_text())
        modules = root["module"].items()
        return root.get("moved"), {n: m["locked"]["shared"]["firewall"]["name"] for n, m in modules}

    first = written(a=DB)[1]["a"]
    moves = [{"from": "module.a", "to": "module.b"}, {"from": "module.b", "to": "module.c"}]
    assert written(c=was("a", "b")) == (moves, {"c": first})
    (folder.path / "roots/aws/vmfit.tf.json").unlink()
    folder.lock.unlink()
    assert written(c=was("a", "b")) == (moves, {"c": first})
    assert written(c=DB) == (None, {"c": first})
    names = written(a=DB, c=DB)[1]
    assert names["c"] == first != names["a"]
    assert written("--replace", "c", a=DB)[1] == {"a": names["a"]}
