"""Our own declarations of NVML, against NVIDIA's header."""

import importlib.metadata
import re
from pathlib import Path

import pytest
from rig import (
    SOURCE,
    execute,
    require,
)

DECLARATIONS = """
#include <cstddef>
#include <type_traits>
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include "sensors/linux/nvml_api.hpp"
using namespace jobmeter::sensors::nvml;
template <class A, class B> constexpr bool alike() {
  if constexpr (std::is_same_v<A, Device>) return std::is_same_v<B, nvmlDevice_t>;
  else if constexpr (std::is_pointer_v<A>)
    return std::is_pointer_v<B> && alike<std::remove_pointer_t<A>, std::remove_pointer_t<B>>();
  else if constexpr (std::is_arithmetic_v<B>) return std::is_same_v<A, B>;
  else return !std::is_pointer_v<B> && sizeof(A) == sizeof(B) && alignof(A) == alignof(B);
}
template <class... A, class... B> constexpr bool fits(Status (*)(A...), nvmlReturn_t (*)(B...)) {
  return (alike<A, B>() && ...);
}
#define CHECK(name, symbol, list) static_assert(fits((Status (*) list)0, (decltype(&symbol))0));
JOBMETER_NVML_FUNCTIONS(CHECK)
#define FIELD(A, a, B, b) \\
  static_assert(offsetof(A, a) == offsetof(B, b) && sizeof(A::a) == sizeof(B::b));
"""
FIELDS = {
    "Field nvmlFieldValue_t": "id=fieldId scope=scopeId type=valueType status=nvmlReturn value",
    "Memory nvmlMemory_t": "total free used",
    "Utilization nvmlUtilization_t": "gpu memory",
    "Temperature nvmlTemperature_t": "version sensor=sensorType degrees=temperature",
    "Process nvmlProcessInfo_t": "pid memory_bytes=usedGpuMemory",
    "Pci nvmlPciInfo_t": "domain bus device device_id=pciDeviceId subsystem_id=pciSubSystemId",
}
CONSTANTS = """
success=NVML_SUCCESS not_supported=NVML_ERROR_NOT_SUPPORTED no_permission=NVML_ERROR_NO_PERMISSION
insufficient_size=NVML_ERROR_INSUFFICIENT_SIZE driver_not_loaded=NVML_ERROR_DRIVER_NOT_LOADED
function_not_found=NVML_ERROR_FUNCTION_NOT_FOUND gpu_is_lost=NVML_ERROR_GPU_IS_LOST
blocked_by_system=NVML_ERROR_OPERATING_SYSTEM version_mismatch=NVML_ERROR_LIB_RM_VERSION_MISMATCH
kTextSize=NVML_DEVICE_UUID_V2_BUFFER_SIZE kTextSize=NVML_DEVICE_NAME_V2_BUFFER_SIZE
kInstantPower=NVML_FI_DEV_POWER_INSTANT kGpuScope=NVML_POWER_SCOPE_GPU
kModuleScope=NVML_POWER_SCOPE_MODULE kUnsignedInt=NVML_VALUE_TYPE_UNSIGNED_INT
kUnsignedLong=NVML_VALUE_TYPE_UNSIGNED_LONG kUnsignedLongLong=NVML_VALUE_TYPE_UNSIGNED_LONG_LONG
kSmClock=NVML_CLOCK_SM kMemoryClock=NVML_CLOCK_MEM kCorrected=NVML_MEMORY_ERROR_TYPE_CORRECTED
kUncorrected=NVML_MEMORY_ERROR_TYPE_UNCORRECTED kVolatile=NVML_VOLATILE_ECC
kAggregate=NVML_AGGREGATE_ECC kDieSensor=NVML_TEMPERATURE_GPU kUnknownState=NVML_PSTATE_UNKNOWN
kApplicationClocks=nvmlClocksEventReasonApplicationsClocksSetting
kPowerCap=nvmlClocksEventReasonSwPowerCap kHardwareSlowdown=nvmlClocksThrottleReasonHwSlowdown
kSyncBoost=nvmlClocksEventReasonSyncBoost kSoftwareThermal=nvmlClocksEventReasonSwThermalSlowdown
kHardwareThermal=nvmlClocksThrottleReasonHwThermalSlowdown
kPowerBrake=nvmlClocksThrottleReasonHwPowerBrakeSlowdown
kDisplayClocks=nvmlClocksEventReasonDisplayClockSetting Temperature().version=nvmlTemperature_v1
"""


@pytest.mark.heavy
@pytest.mark.uninstrumented
def test_our_declarations_agree_with_nvidias_header():
    package = next(iter(importlib.metadata.distributions(name="nvidia-nvml-dev")), None)
    require(package, "nvidia-nvml-dev")
    (header,) = [file.locate() for file in package.files if file.name == "nvml.h"]
    lines = [DECLARATIONS]
    for types, fields in FIELDS.items():
        ours, theirs = types.split()
        for names in (field.split("=") for field in fields.split()):
            lines.append(f"FIELD({ours}, {names[0]}, {theirs}, {names[-1]})")
    lines += [f"static_assert({pair.replace('=', ' == ')});" for pair in CONSTANTS.split()]
    Path("check.cpp").write_text("\n".join(lines))
    flags = "-std=c++20", "-fsyntax-only", "-w", f"-I{header.parent}", f"-I{SOURCE / 'src'}"
    result = execute("c++", *flags, "check.cpp")
    assert result.returncode == 0, result.stderr
    declared = re.findall(r"\bk[A-Z]\w+", (SOURCE / "src/sensors/linux/nvml_api.hpp").read_text())
    assert [name for name in declared if f"{name}=" not in CONSTANTS] == []
