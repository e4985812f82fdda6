"""What is learned by going through a whole stack is kept, or reading each page would go through it again."""

import os
from collections.abc import Callable
from functools import lru_cache
from typing import BinaryIO, TypeVar

T = TypeVar("T")


def once_a_file(read: Callable[[BinaryIO], T]) -> Callable[[BinaryIO], T]:
    """Keep the answers for the last few files, while those are unchanged."""

    @lru_cache(maxsize=8)
    def slot(*version: object) -> list[T]:
        return []

    def remembered(file: BinaryIO) -> T:
        status = os.fstat(file.fileno())
        answers = slot(file.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if not answers:
            answers.append(read(file))
        return answers[0]

    return remembered
