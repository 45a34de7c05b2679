"""The types of the arguments that the scripts share."""

import argparse


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def thread_counts(text: str) -> list[int]:
    return sorted(set(map(positive, text.split(","))))
