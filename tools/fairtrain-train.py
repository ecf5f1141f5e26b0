#!/usr/bin/env python3
"""Becomes the fairtrain-train beside it, for launchers that insist on a Python script."""

import os
import sys

program = os.path.join(os.path.dirname(os.path.realpath(__file__)), "fairtrain-train")
os.execv(program, [program, *sys.argv[1:]])
