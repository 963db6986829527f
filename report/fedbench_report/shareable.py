"""A record as reports and exports may show it. cli/private_names.cpp does this for new records."""

import getpass
import re
from contextlib import suppress
from pathlib import Path

from .record import Record, naming_gaps

_HOME = re.compile(r"/home/([\w.@-]*\w)")
_IMAGE = re.compile(r"\.(jpe?g?|jfif|png|bmp|gif|tiff?|webp|dcm)\b", re.IGNORECASE)
# Release 0.1.0 kept every variable of the job, with its user, group, account and name.
_PRIVATE_KEY = r"env\.SLURM_JOB_(?!ID|NUM_NODES|NODELIST|PARTITION|CPUS|GPUS)"
_WITH_PATHS = ("provenance", "sessions", "architectures")


class ShareableRecord(Record):
    """Without the names that release 0.1.0 kept. Later records have only those asked for."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if "record.names" not in self.config:
            with naming_gaps([self]):
                self._leave_out_names()

    def _private_words(self) -> dict[str, str]:
        """What stands for each in a path."""
        provenance = {
            row["key"]: row["value"] for row in self.rows("provenance").to_dict("records")
        }
        texts = [self.attrs["data"], self.attrs["error"], self.config_text, *self.notes]
        texts += [self.rows(name).to_csv() for name in _WITH_PATHS]
        users = [provenance.get("env.SLURM_JOB_USER"), *_HOME.findall("\n".join(texts))]
        with suppress(KeyError, OSError):  # The reader is often the one who ran it.
            users.append(getpass.getuser())
        words = {provenance.get("env.SLURM_JOB_ACCOUNT"): "$ACCOUNT"} | dict.fromkeys(
            users, "$USER"
        )
        return {word: stand_in for word, stand_in in words.items() if word}

    def _leave_out_names(self) -> None:
        words = self._private_words()
        longest_first = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
        pattern = re.compile(rf"(?<=/)({longest_first})(?![^\W_])")

        def masked(text: str) -> str:
            return pattern.sub(lambda match: words[match[0]], text)

        error = self.attrs["error"]
        if _IMAGE.search(error) or f"{self.attrs['data'].rstrip('/')}/" in error:
            error = "a file of the data changed, or could not be read; the job's output names it"
        self.attrs |= {"data": masked(self.attrs["data"]), "error": masked(error)}
        self.notes = [masked(note) for note in self.notes]
        self._read_config(masked(self.config_text))
        for name in self.keys() & {"predictions", "images"}:
            self._frames[name] = self[name].drop(columns="name", errors="ignore")
        for name in self.keys() & _WITH_PATHS:
            texts = self[name].select_dtypes(exclude="number")
            self._frames[name] = self[name].assign(**{key: texts[key].map(masked) for key in texts})
        if not (rows := self.rows("provenance")).empty:
            self._frames["provenance"] = rows[~rows["key"].str.match(_PRIVATE_KEY)]
