workspace(name = "polyloom")

load("//third_party:repositories.bzl", "polyloom_repositories")

polyloom_repositories()
