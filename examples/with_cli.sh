#!/bin/sh
# The command line. It exits with 0 only if the action was executed.
set -eu

interlock submit refund.issue order=A-1 amount=40
interlock submit refund.issue order=A-2 amount=50000 || echo "That one ended with exit code $?."
interlock submit refund.issue order=A-3 amount=400 --wait 300
