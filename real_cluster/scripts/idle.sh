#!/bin/sh
# What an image runs in place of a program that the lab does not have.
trap 'exit 0' TERM
sleep 2147483647 &
wait
