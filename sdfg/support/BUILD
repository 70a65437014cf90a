package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "status",
    hdrs = ["status.h"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        ":status",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "limits",
    hdrs = ["limits.h"],
    deps = [
        ":status",
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
    name = "names",
    hdrs = ["names.h"],
    deps = ["@abseil-cpp//absl/types:span"],
)

cc_library(
    name = "cancellation",
    srcs = ["cancellation.cc"],
    hdrs = ["cancellation.h"],
)

cc_library(
    name = "float_environment",
    hdrs = ["float_environment.h"],
)
