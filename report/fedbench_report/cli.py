"""Arguments in, exit code out. It imports no library until a command needs one."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .errors import InputError, RunError

BAD_INPUT = 2
FAILURE = 3


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fedbench-report", description="Reports and exports of fedbench's runs.")
    commands = parser.add_subparsers(dest="command", required=True)
    report = commands.add_parser(
        "report",
        help="make one self-contained HTML page",
        epilog="example: fedbench-report report run.h5 --out run.html --figures figures",
    )
    report.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a record, or JSON of `fedbench bench`"
    )
    report.add_argument("--out", required=True, type=Path, metavar="X.html", help="the page")
    report.add_argument(
        "--figures", type=Path, metavar="DIR", help="also save each figure as PDF and PNG"
    )
    mlflow = commands.add_parser(
        "mlflow",
        help="copy a record's settings and scores to MLflow",
        epilog="example: fedbench-report mlflow run.h5 sqlite:///mlflow.db",
    )
    mlflow.add_argument("file", type=Path, metavar="FILE", help="a record")
    mlflow.add_argument("uri", metavar="URI", help="MLflow's tracking URI")
    sheet = commands.add_parser("sheet", help="print a workbook's sheet as CSV")
    sheet.add_argument("file", type=Path, metavar="FILE", help="an .xlsx file")
    sheet.add_argument("--name", default="", help="the sheet, if there are several")
    return parser


def _run(options: argparse.Namespace) -> None:
    if options.command == "report":
        from .output import write_report

        count = write_report(options.files, options.out, options.figures)
        print(f"report: {options.out}")
        if options.figures:
            print(f"figures: {count} in {options.figures}, as PDF and PNG")
    elif options.command == "sheet":
        from .workbook import sheet_as_csv

        sys.stdout.buffer.write(sheet_as_csv(options.file, options.name).encode())
    else:
        from .tracking import export

        print(export(options.file, options.uri))


def _what_to_install(library: str | None) -> str:
    advice = (
        f"`{sys.executable} -m pip install {library}`"
        if library in ("mlflow", "openpyxl")
        else "`apt install python3-h5py python3-pandas python3-matplotlib python3-jinja2` for "
        "/usr/bin/python3, or `pip install h5py pandas matplotlib jinja2`"
    )
    return f"{sys.executable} lacks the library {library}: run {advice}"


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _run(_parser().parse_args(arguments))
    except InputError as error:
        code, message = BAD_INPUT, str(error)
    except ModuleNotFoundError as error:
        code, message = BAD_INPUT, _what_to_install(error.name)
    except (RunError, OSError) as error:
        code, message = FAILURE, str(error)
    else:
        return 0
    print("fedbench:", *message.splitlines(), file=sys.stderr)
    return code
