#!/bin/sh
# The job in the examples.
echo "backed up"
