"""A small self-service portal: each request is a stack, and several may run at once.

python portal.py alice:T4 bob:L4
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pulumi import automation

import provider_lib
from provider_lib import Machine

LOCKS = Path(__file__).with_name("locks")


def give_a_box(request: str) -> str:
    user, _, gpu = request.partition(":")

    def program() -> None:
        Machine("box", accelerators=gpu, clouds="aws", autostop="1h", labels={"owner": user})

    def show(line: str) -> None:
        sys.stderr.write(f"{user}: {line}\n")  # In one piece, since threads share the stream.

    stack = automation.create_or_select_stack(user, project_name="portal", program=program)
    try:
        result = provider_lib.up(
            stack,
            lock_folder=LOCKS / user,
            max_price_increase="30%",
            on_progress=show,
        )
    except provider_lib.VmfitError as error:
        return f"{user} has no box. {error}"
    box, address = result["machines"]["box"], result["addresses"]["box"]
    return f"{user} has a {box['instance_type']} in {box['region']} at {address['public_ip']}."


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        print("\n".join(pool.map(give_a_box, sys.argv[1:])))
