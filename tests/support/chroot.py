"""A minimal Debian 12 in a folder, and commands within it. Both need root."""

import os
import subprocess

from program import ROOT

# The mounts vanish with their namespace.
CHROOT = """
for path in dev proc sys; do mount --rbind "/$path" "$0/$path"; done
cp /etc/hosts /etc/resolv.conf "$0/etc"
exec chroot "$0" /usr/bin/env -i HOME=/root PATH=/usr/sbin:/usr/bin "$@"
"""


def bootstrap(folder, *options):
    tool = folder.with_name("debootstrap")
    subprocess.check_call([ROOT / "tests/integration/slurm/unpack", tool, "debootstrap"])
    subprocess.check_call(
        [tool / "usr/sbin/debootstrap", "--variant=minbase", *options, "bookworm", folder],
        env=os.environ | {"DEBOOTSTRAP_DIR": f"{tool}/usr/share/debootstrap"},
    )


def run_inside(folder, *command):
    """Its stdout. NAME=VALUE may come before the command."""
    chroot = ["unshare", "--mount", "sh", "-ec", CHROOT, folder]
    return subprocess.check_output([*chroot, *command], text=True)
