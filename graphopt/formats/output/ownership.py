"""Decides which existing files a run may replace or remove: only those whose loss costs the user nothing."""

from collections.abc import Mapping
from pathlib import Path

from ...errors import GraphoptError
from ..foreign import looks_like_weights
from ..layout import head_of
from ..registry import recognize
from .manifest import Manifest, file_digest, name_digest, read_manifest

_REMEDY = "Move or remove it, or choose another place with -o."


class EarlierOutput:
    """What `report` says was written beside it. The constructor raises if the report itself must not be replaced."""

    def __init__(self, report: Path, input_folder: Path | None) -> None:
        self._report, self._folder, self._input_folder = report, report.parent, input_folder
        manifest = read_manifest(report)
        if manifest is None and _holds_data(report):
            raise GraphoptError(f"{report} exists, and graphopt has no record of writing it as a report. {_REMEDY}")
        if manifest and manifest.is_report_edited:
            raise GraphoptError(f"the report {report} was edited after graphopt wrote it. {_REMEDY}")
        self.manifest = manifest or Manifest({})

    def paths(self) -> list[Path]:
        """The recorded files that still exist. Only a folder's weights can lie in subfolders."""
        candidates = self._folder.glob("**/*" if self._input_folder else "*") if self.manifest.files else ()
        return [path for path in candidates if self._recorded(path) is not None and path.is_file()]

    def refuse_loss(self, new_digests: Mapping[Path, str]) -> None:
        """Raise unless it is harmless to remove the earlier files, and to write files with these contents."""
        for path in filter(_holds_data, dict.fromkeys([*new_digests, *self.paths()])):
            recorded = self._recorded(path)
            if path.is_file() and file_digest(path) in (recorded, new_digests.get(path)):
                continue
            if recorded is None:
                why = "does not list it" if self._report.exists() else "is missing"
                fault = f"exists, and graphopt has no record of writing it: the report {self._report.name} {why}"
            elif recorded or not path.is_file():
                fault = "was changed after graphopt wrote it"
            elif self._is_model_or_copy(path):
                continue
            else:
                fault = "differs from the input's, so it may have been changed after graphopt wrote it"
            raise GraphoptError(f"{path} {fault}. {_REMEDY}")

    def _recorded(self, path: Path) -> str | None:
        return self.manifest.files.get(name_digest(path.relative_to(self._folder).as_posix()))

    def _is_model_or_copy(self, path: Path) -> bool:
        """For a file recorded by name alone. A side file is known to be unedited only if it equals the input's."""
        head = head_of(path)
        if recognize(head) or looks_like_weights(head):
            return True
        original = self._input_folder / path.name if self._input_folder else None
        return original is not None and original.is_file() and file_digest(original) == file_digest(path)


def _holds_data(path: Path) -> bool:
    return path.exists() and not (path.is_file() and path.stat().st_size == 0)
