#!/bin/sh
# Short jobs, as cron would run them.
while :; do
	if [ "${1-}" = --hung ]; then
		perl backup.pl &
	fi
	for job in date 'ls /usr' 'cksum index.php'; do
		$job >/dev/null
		sleep 2
	done
done
