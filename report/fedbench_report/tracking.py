"""Copies a record to MLflow: a run for the record, and under it a run for each thing it trained."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from textwrap import indent
from typing import Any

import pandas as pd

from .errors import InputError, RunError
from .record import SERVER, Record, naming_gaps, privacy, swept_keys
from .shareable import ShareableRecord
from .words import failures, label, setting

_SCORES = ["accuracy", "precision", "recall", "specificity", "f1", "youden", "auc", "loss"]
_FURTHER = ["balanced_accuracy", "sensitivity_at_specificity", "calibration_error"]
_FOUND = ["found", "found_common", "found_rare"]
# Beyond this many clients, only the server's rows are copied.
_MOST_CLIENTS = 32
_STATUS = {"complete": "FINISHED", "failed": "FAILED", "diverged": "FAILED", "overflow": "FAILED"}


@dataclass
class Child:
    name: str
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]  # Key, value and step.
    failure: str  # Its status, unless that is ok.


def _outbreak(record: Record) -> pd.DataFrame:
    """The means over the repeats. Each model's every round would be a million values."""
    keys = ["method", "clients", "partition", "patients"]
    final, youden = record.rows("final"), record.rows("youden")
    if youden.empty:
        return youden
    means = final.groupby(keys)[_SCORES].mean().drop(columns="youden").reset_index()
    rows = youden.rename(columns={"mean": "youden", "deviation": "youden_deviation"})
    means["status"] = [words or "ok" for words in final.groupby(keys)["status"].agg(failures)]
    return rows.assign(client=SERVER, split="test").merge(means, on=keys)


def _experiment(record: Record) -> tuple[pd.DataFrame, list[str]]:
    """The rows and their axes. Runs that were not chosen have no test scores."""
    runs = record.rows("runs").reindex(columns=["run", "status", "chosen"]).set_index("run")
    chosen = runs.index[runs["chosen"] == 1]
    rows = record.rows("rounds")
    if not (final := record.rows("final")).empty:
        # MLflow shows a metric's last step, which need not be the selected round.
        rows = pd.concat([rows, final.assign(split="selected/" + final["split"])])
    if rows.empty:
        return rows, []
    rows = rows[(rows["split"] != "test") | rows["run"].isin(chosen)]
    keys = swept_keys(rows, "condition") + swept_keys(rows, "tuned")
    rows = rows.assign(**{key: rows[key].mask(rows[key] == "") for key in keys})
    rows["chosen"] = rows["run"].isin(chosen)
    # Without validation data, no row of `rounds` need show that a run failed.
    rows["status"] = rows["run"].map(runs["status"]).fillna("ok")
    return rows, ["method", *keys, "repeat", "chosen"]


def _layout(record: Record) -> tuple[pd.DataFrame, list[str], str]:
    """The rows to copy, the columns that name a child, and the column that is the step."""
    if record.suite == "surveillance":
        return _outbreak(record), ["method", "clients", "partition"], "patients"
    if record.suite == "experiment":
        return *_experiment(record), "round"
    rows = record.rows("rounds")
    axes = ["method", "model"]
    if record.suite == "symptoms":
        axes = ["method", "simulation", "noise", "draw", "epsilon"]
    elif record.suite == "strategies":
        named = {
            key.partition(".")[2]
            for key in record.config
            if key.startswith(tuple(f"{method}." for method in record.config["methods"]))
        }
        axes = [
            "method",
            "distribution",
            "filter",
            "repeat",
            *(name for name in rows if name in named),
        ]
    return rows, axes, "round"


def children(record: Record) -> Iterator[Child]:
    rows, axes, step = _layout(record)
    if rows.empty:
        return
    if rows["client"].max() >= _MOST_CLIENTS:
        rows = rows[rows["client"] == SERVER]
    scores = [name for name in [*_SCORES, *_FURTHER, "youden_deviation", *_FOUND] if name in rows]
    varied = [axis for axis in axes[1:] if rows[axis].nunique() > 1]
    for _, own in rows.groupby([rows[axis].astype(str) for axis in axes], sort=False, dropna=False):
        params = {axis: str(own[axis].iloc[0]) for axis in axes if own[axis].notna().all()}
        name = " ".join(
            [params["method"], *(f"{axis}={params[axis]}" for axis in varied if axis in params)]
        )
        metrics = [
            (
                f"{row['split']}/{score}"
                if row["client"] == SERVER
                else f"client_{row['client']}/{row['split']}/{score}",
                row[score],
                row[step],
            )
            for row in own.to_dict("records")
            for score in scores
            if math.isfinite(row[score])
        ]
        yield Child(name, params, metrics, failures(own["status"]))


def _tags(record: Record) -> dict[str, str]:
    names = [
        "suite",
        "preset",
        "status",
        "digest",
        "data",
        "data_checksum",
        "device",
        "ranks",
        "started",
    ]
    tags = {name: str(record.attrs[name]) for name in names}
    tags["synthetic"] = str(record.synthetic).lower()
    if "reading" in record:
        tags |= dict(zip(record["reading"]["key"], record["reading"]["value"], strict=True))
    return {f"fedbench.{name}": value for name, value in tags.items()}


def _earlier_copy(client: Any, experiment: str, tags: dict[str, str]) -> str | None:
    """A whole copy of this record, as it is now."""
    digest = tags["fedbench.digest"]
    wanted = f"tags.`fedbench.exported` = 'true' and tags.`fedbench.digest` = '{digest}'"
    runs = client.search_runs([experiment], wanted)
    return next((run.info.run_id for run in runs if tags.items() <= run.data.tags.items()), None)


def _copy(client: Any, experiment: str, record: Record, every: list[Child]) -> str:
    from mlflow.entities import Metric, Param

    tags = _tags(record)
    start = int(datetime.fromisoformat(record.attrs["started"]).timestamp() * 1000)
    end = start + int(record.attrs["wall_seconds"] * 1000)
    status = _STATUS.get(record.status, "KILLED")
    made: list[str] = []

    def log(run: Child, own_tags: dict[str, str]) -> None:
        made.append(client.create_run(experiment, start, own_tags, run.name).info.run_id)
        client.log_batch(
            made[-1],
            [Metric(key, value, end, step) for key, value, step in run.metrics],
            [Param(key, value) for key, value in run.params.items()],
            synchronous=True,
        )
        client.set_terminated(made[-1], "FAILED" if run.failure else status, end)

    settings = {
        key: value if isinstance(value, str) else setting(value)
        for key, value in record.config.items()
    }
    totals = {"wall_seconds": record.attrs["wall_seconds"]}
    for spent in privacy(record):
        totals |= {f"privacy/{name}": spent[name] for name in ("epsilon", "delta")}
    finite = [(key, value, 0) for key, value in totals.items() if math.isfinite(value)]
    provenance = {
        f"fedbench.{row['key']}": row["value"]
        for row in record.rows("provenance").to_dict("records")
    }
    mark = " (synthetic)" if record.synthetic else ""
    # As a block of code, since MLflow shows Markdown. It limits a tag's length.
    notes = {"mlflow.note.content": indent("\n".join(record.notes), "    ")[:5000]}
    parent = Child(label(record.path.name, 200) + mark, settings, finite, "")
    log(parent, provenance | tags | notes)
    for child in every:
        own = {"mlflow.parentRunId": made[0], "fedbench.model_status": child.failure or "ok"}
        log(child, tags | notes | own)
    client.set_tag(made[0], "fedbench.exported", "true")
    return made[0]


def export(path: Path, uri: str) -> str:
    """Returns a line that says where the record went."""
    record = ShareableRecord(path)
    if not uri.strip():
        raise InputError("the MLflow URI is empty; give one such as sqlite:///mlflow.db")
    if ":" not in uri and uri.endswith((".db", ".sqlite")):
        raise InputError(f"MLflow would take {uri} for a folder; give the URI sqlite:///{uri}")
    with naming_gaps([record]):
        every = list(children(record))
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    # Without this, recent releases refuse a folder as the store.
    os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    # MLflow's own seven would wait four minutes for a server that is not there.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    from mlflow import MlflowClient

    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or f"fedbench-{record.suite}"
    # Each of MLflow's stores raises its own library's errors.
    try:
        client = MlflowClient(uri)
        found = client.get_experiment_by_name(name)
        experiment = found.experiment_id if found else client.create_experiment(name)
    except Exception as error:
        raise InputError(f"MLflow cannot use that URI: {error}") from error
    try:
        if earlier := _earlier_copy(client, experiment, _tags(record)):
            return f"mlflow: already in the experiment {name}, as run {earlier}"
        run = _copy(client, experiment, record, every)
    except Exception as error:
        raise RunError(f"MLflow failed, and may hold part of the record: {error}") from error
    return f"mlflow: run {run} and {len(every)} under it, in the experiment {name}"
