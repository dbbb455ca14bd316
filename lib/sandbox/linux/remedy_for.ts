import { installCommand } from "../install_command.ts";

/**
 * What the user can do about a sandbox that does not start. A cause that is
 * none of these, such as a full disk, speaks for itself.
 *
 * @param system As `systemNames` gives it.
 */
export function remedyFor(
  cause: string,
  system: string,
  inContainer: boolean,
): string | undefined {
  if (/not on PATH|Unknown option/.test(cause)) {
    return `It needs the system's latest bubblewrap and util-linux. Run: ${
      installCommand(["bwrap", "nsenter"], system)
    }`;
  }
  if (!/namespace|Permission denied|not permitted/i.test(cause)) {
    return undefined;
  }
  if (inContainer) {
    return "A container needs a seccomp profile that allows user namespaces, and an unmasked /proc. With Docker, add --security-opt seccomp=FILE --security-opt systempaths=unconfined --security-opt apparmor=unconfined, where FILE is the project's deploy/seccomp.json. With Podman, use unmask=ALL for the second. Under Kubernetes and containerd, set a Localhost seccompProfile, procMount: Unmasked and hostUsers: false";
  }
  if (system.includes("ubuntu")) {
    return "It needs user namespaces, which AppArmor restricts. Turn on Ubuntu's own profile for bubblewrap, and run the server as a user other than root. Run: sudo apt-get install apparmor-profiles && sudo ln -s /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo systemctl reload apparmor";
  }
  return "It needs user namespaces. Run: sudo sysctl -e -w user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1";
}
