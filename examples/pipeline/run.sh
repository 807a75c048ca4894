#!/bin/sh
# Exports a model, optimizes it, and fails if the result is wrong or has got worse.
# usage: run.sh [FOLDER]    `python` must have Paddle, and `graphopt` must be on PATH.
set -eu
build=${1:-build}

python "$(dirname "$0")/export.py" "$build/exported/model"

graphopt optimize "$build/exported" -o "$build/deploy" \
    --runtime paddle --python python --require-verified \
    --require lstm-fusion --max-memory 1.5MiB --max-size 150KiB \
    --report "$build/report.md" --report "$build/report.html"
