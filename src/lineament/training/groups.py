"""The groups that a user names, such as individuals or videos."""

import re
from pathlib import Path

from lineament.dataset import Dataset
from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.common.table import Table
from lineament.storage.finder import ImageFinder, Mention
from lineament.storage.paths import identity


def named_groups(data: Dataset, how: str) -> list[str]:
    """Each object's group: its `folder`, its row of a CSV of `image,group`, or what a pattern finds in its path."""
    images = [Path(str(sample.image)) for sample in data]
    if how == "folder":
        return [str(image.resolve().parent) for image in images]
    if how.lower().endswith(".csv"):
        document, groups = Document(Path(how)), {}
        with document.at():
            if not (table := Table.find(document, {"image", "group"}.issubset)):
                raise LineamentError("a table of groups has the columns image and group")
            rows = [dict(zip(table.header, cells, strict=False)) for _, cells in table.rows()]
            matches = ImageFinder(None, images).find(Mention(Path(how).parent, row["image"]) for row in rows)
            for row in rows:
                if (candidates := matches[Mention(Path(how).parent, row["image"])]).images:
                    groups[identity(candidates.only(row["image"]))] = row["group"]
        if document.problems:
            raise LineamentError("\n".join(document.problems))
        found = [groups.get(identity(image)) for image in images]
    else:
        try:
            found = [
                match[match.lastindex or 0] if (match := re.search(how, image.as_posix())) else None for image in images
            ]
        except re.error as error:
            raise LineamentError(f"{how!r} is neither folder, a .csv file nor a regular expression: {error}") from None
    if not all(found):
        raise LineamentError(
            f"{how}: gives no group for {next(image for image, group in zip(images, found, strict=True) if not group)}"
        )
    return list(map(str, found))
