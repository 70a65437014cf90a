#ifndef POLYLOOM_COMPILER_DEVICE_STAGE_H_
#define POLYLOOM_COMPILER_DEVICE_STAGE_H_

#include <string_view>

namespace polyloom {

// Starts the name of each stage that serves a measurement on the device.
inline constexpr std::string_view kDeviceStage = "on the GPU: ";

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_STAGE_H_
