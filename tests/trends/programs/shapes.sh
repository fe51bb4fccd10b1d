#!/bin/bash
leak() {
	printf -v line '%25000s' ''
	kept+=("$line")
}

processes() {
	((tick % 10)) || { tail -f /dev/null & }
}

short_jobs() {
	((tick % 10)) || { sleep 2 & }
	((tick % 25)) || seq 50000 | sort >/dev/null
}

# Nothing is ever written to it, so reading it waits without a process.
exec {silent}<> <(:)
start=${EPOCHREALTIME/./}
for ((tick = 0; tick < 20 * $2; tick++)); do
	"$1"
	idle=$((start + 50000 * (tick + 1) - ${EPOCHREALTIME/./}))
	printf -v idle 0.%06d $((idle > 0 ? idle : 1))
	read -r -t "$idle" -u "$silent" || true
done
