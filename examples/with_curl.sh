#!/bin/sh
# Plain HTTP. The idempotency key makes it safe to send a request again.
set -eu
url=${INTERLOCK_URL:-http://127.0.0.1:8420}

call() {
	# The key goes in on stdin, since other users can read a command's arguments.
	echo "Authorization: Bearer $INTERLOCK_TOKEN" | curl --silent --show-error --fail-with-body --header @- "$@"
	echo
}

refund() {
	call "$url/v1/actions" --header "Idempotency-Key: curl-$$-$1" --header "Content-Type: application/json" \
		--data "{\"action\": \"refund.issue\", \"params\": {\"order\": \"$1\", \"amount\": $2}}"
}

refund A-1 40
refund A-2 50000
pending=$(refund A-3 400)
echo "$pending"
id=$(echo "$pending" | grep -o 'DEC-[0-9A-Z]*' | head -n 1)
call "$url/v1/actions/$id?wait=300"
