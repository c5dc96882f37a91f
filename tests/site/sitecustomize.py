"""Loaded by each Python that a test starts. It takes a third off the time of a Pulumi program."""

import atexit
import gc
import sys

if any(word.endswith("pulumi-language-python-exec") for word in sys.orig_argv):
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
