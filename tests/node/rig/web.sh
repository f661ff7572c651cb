#!/bin/sh
# Answers every request on $PORT with $TEXT. It listens only after $START_SECONDS, and serves on for
# $LINGER_SECONDS after SIGTERM.
trap exit TERM
sleep "${START_SECONDS:-0}" &
wait
echo "${TEXT:-hello}" > /dev/shm/index.html
httpd -p "${PORT:-8080}" -h /dev/shm
trap 'sleep "${LINGER_SECONDS:-0}"; exit' TERM
sleep 2147483647 &
wait
