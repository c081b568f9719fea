#!/bin/bash
# A CNI plugin in the manner of the VPC CNI: the cloud gives each pod its address.
cat >/dev/null
source /etc/machine.env
addresses=
case $CNI_COMMAND in
  VERSION)
    echo '{"cniVersion": "0.4.0", "supportedVersions": ["0.4.0"]}'
    exit ;;
  ADD)
    uid=${CNI_ARGS##*K8S_POD_UID=}
    if ! given=$(/opt/programs/busybox wget -qO- "$ADDRESS_SERVICE/${uid%%;*}"); then
      echo '{"cniVersion": "0.4.0", "code": 11, "msg": "failed to assign an IP address to container"}'
      exit 1
    fi
    read -r address route <<<"$given"
    addresses='{"address": "'$address/$VPC_PREFIX'", "gateway": "'$POD_GATEWAY'"}'
    if [ "$route" = by-router ]; then
      # As in strict mode, its security groups then apply to traffic within the node too.
      ip rule add priority 20 from "$address" lookup 100 2>/dev/null
      ip rule add priority 20 to "$address" lookup 100 2>/dev/null
    fi ;;
esac
exec /opt/programs/ptp <<END
{"cniVersion": "0.4.0", "name": "pods", "type": "ptp",
 "ipam": {"type": "static", "addresses": [$addresses], "routes": [{"dst": "0.0.0.0/0"}]}}
END
