"""What the commands that change a deployment share: their limits, questions and endings."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import click

from provider_lib.cli import output
from provider_lib.cli.helping import machine_names
from provider_lib.deploy import limits
from provider_lib.errors import SpecError
from provider_lib.spec.durations import parse_duration_s

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
carry_option = click.option(
    "--carry",
    multiple=True,
    metavar="NAME",
    shell_complete=machine_names,
    help="Let this machine go to another zone with copies of its data disks, if it must. Repeats.",
)


def names_in(typed: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, (name.strip() for name in typed)))


def parsed_by(parse: Callable[[str], Any]) -> Callable[..., Any]:
    def callback(_context: click.Context, option: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else parse(text)
        except SpecError as error:
            raise error.under(option.opts[0]) from None

    return callback


_LIMITS = (
    click.option(
        "--max-attempts",
        type=click.IntRange(min=1),
        default=limits.DEFAULT_MAX_ATTEMPTS,
        show_default=True,
        metavar="N",
        help="The most attempts for each machine or fleet.",
    ),
    click.option(
        "--deadline",
        "deadline_s",
        callback=parsed_by(parse_duration_s),
        metavar="TIME",
        help="Start no attempt after this long: 45m. 1h by default, none with --retry-until-up.",
    ),
    click.option(
        "--retry-until-up", is_flag=True, help="When nothing is left, wait and go round again."
    ),
    click.option(
        "--max-price-increase",
        callback=parsed_by(limits.PriceIncrease.parse),
        metavar="AMOUNT",
        help="What a failover may add to each machine's price: 20%, or 0.50 in USD an hour.",
    ),
)


def limit_options(command: Callable[..., None]) -> Callable[..., None]:
    """They are the arguments of `FailoverLimits.of`."""
    for option in reversed(_LIMITS):
        command = option(command)
    return command


def ask(question: str) -> bool:
    click.echo(f"{question} [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline()
    if not answer:
        click.echo(err=True)
        raise SpecError("Nobody is there to answer. Add --yes to go ahead without being asked.")
    return answer.strip().lower() in ("y", "yes")


def error_keys(problems: list[str]) -> dict[str, str]:
    return {"error": "\n".join(problems)} if problems else {}


def end(problems: Iterable[str]) -> NoReturn:
    problems = list(dict.fromkeys(problems))
    for problem in problems:
        output.print_error(problem)
    sys.exit(1 if problems else 0)
