"""Sets Polyloom up in another project's WORKSPACE. See docs/bazel.md."""

load("//third_party:sdk.bzl", "sdk_repositories")
load("//third_party:stand_ins.bzl", "stand_ins")

visibility("public")

# buildifier: disable=unnamed-macro
def polyloom_workspace(offline = False):
    """Declares the repositories that Polyloom's rule and C++ interface need.

    Args:
      offline: Whether to also declare stand-ins for the rules_cc, rules_python
        and bazel_skylib that Bazel itself would download. Those that the
        project has declared already are kept.
    """
    if offline:
        stand_ins()
    sdk_repositories()
