#!/usr/bin/env bash
# Makes an authority, and one certificate and key for all tasks of a cluster, valid for 30 days.
# Usage: tools/make_certificates.sh FOLDER HOST...
set -euo pipefail

folder=${1:?usage: make_certificates.sh FOLDER HOST...}
: "${2:?name the hosts of the cluster}"
names=
for host in "${@:2}"; do
  if [[ $host =~ ^[0-9.]+$ || $host == *:* ]]; then names+=,IP:$host; else names+=,DNS:$host; fi
done

umask 077
mkdir -p "$folder"
certify() {
  "${OPENSSL:-openssl}" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30 "$@"
}
certify -subj /CN=runnel-authority -keyout "$folder/authority-key.pem" -out "$folder/authority.pem"
certify -subj /CN=runnel-task -keyout "$folder/key.pem" -out "$folder/certificate.pem" \
  -CA "$folder/authority.pem" -CAkey "$folder/authority-key.pem" \
  -addext basicConstraints=CA:FALSE -addext "subjectAltName=${names#,}"
# Without it, nobody can admit a further certificate.
rm "$folder/authority-key.pem"
