//! `catch/unit/device`: what a device says about itself.

use std::{
    ffi::{CStr, CString},
    ptr::null_mut,
};

use hip_sys::*;
use rocm::hip::{Attribute, Device};

use crate::support::*;

ports! {
    "device/hipGetDeviceAttribute.cc":
        Safe get_device_attribute_check_attr_values,
        Raw device_get_attribute_neg_tst;
    "device/hipGetDeviceProperties.cc": Raw get_device_properties_neg_tst;
    "device/hipDeviceComputeCapability.cc":
        Raw device_compute_capability_validate_version,
        Raw device_compute_capability_negative;
    "device/hipDeviceGetName.cc": Raw device_get_name_check_prop_name, Raw device_get_name_neg_tst;
    "device/hipDeviceGetUuid.cc": Safe device_get_uuid_positive, Raw device_get_uuid_negative;
    "device/hipDeviceTotalMem.cc":
        Safe device_total_mem_validate_total_mem,
        Raw device_total_mem_non_selected_device,
        Raw device_total_mem_neg_tst;
    "device/hipDeviceGetPCIBusId.cc":
        Safe device_get_pci_bus_id_check_pci_bus_id_with_attr,
        Raw device_get_pci_bus_id_negative_partial_fill,
        Raw device_get_pci_bus_id_neg_tst;
    "device/hipDeviceGetByPCIBusId.cc":
        Raw device_get_by_pci_bus_id_functional,
        Raw device_get_by_pci_bus_id_negative_null_chk,
        Raw device_get_by_pci_bus_id_negative_input_string;
}

fn get_device_attribute_check_attr_values() -> Outcome {
    let properties = device().properties()?;
    let (block, grid) = (properties.max_block_dim(), properties.max_grid_dim());
    let (major, minor) = properties.compute_capability();
    let bytes = |size: usize| u32::try_from(size).unwrap();
    use Attribute::*;
    for (attribute, expected) in [
        (MaxThreadsPerBlock, properties.max_threads_per_block()),
        (MaxBlockDimX, block[0]),
        (MaxBlockDimY, block[1]),
        (MaxBlockDimZ, block[2]),
        (MaxGridDimX, grid[0]),
        (MaxGridDimY, grid[1]),
        (MaxGridDimZ, grid[2]),
        (
            MaxSharedMemoryPerBlock,
            bytes(properties.shared_memory_per_block()),
        ),
        (WarpSize, properties.warp_size()),
        (MaxRegistersPerBlock, properties.registers_per_block()),
        (ClockRate, properties.clock_rate_khz()),
        (MemoryClockRate, properties.memory_clock_rate_khz()),
        (MemoryBusWidth, properties.memory_bus_width()),
        (MultiprocessorCount, properties.multiprocessor_count()),
        (L2CacheSize, bytes(properties.l2_cache_size())),
        (
            MaxThreadsPerMultiprocessor,
            properties.max_threads_per_multiprocessor(),
        ),
        (ComputeCapabilityMajor, major),
        (ComputeCapabilityMinor, minor),
        (Integrated, properties.is_integrated().into()),
        (
            CooperativeLaunch,
            properties.supports_cooperative_launch().into(),
        ),
    ] {
        let value = device().attribute(attribute)?;
        assert_eq!(value.cast_unsigned(), expected, "{attribute:?}");
    }
    Ok(())
}

fn device_get_attribute_neg_tst() {
    let bus = Attribute::PciBusId.as_raw();
    // SAFETY: HIP checks for null, and checks the attribute and the device.
    unsafe {
        fails(hipDeviceGetAttribute(null_mut(), bus, 0));
        fails(hipDeviceGetAttribute(&mut 0, bus, -1));
        fails(hipDeviceGetAttribute(&mut 0, bus, device_count()));
        fails(hipDeviceGetAttribute(&mut 0, hipDeviceAttribute_t(!0), 0));
    }
}

fn get_device_properties_neg_tst() {
    let mut properties = Default::default();
    // SAFETY: HIP checks for null, and checks device numbers.
    unsafe {
        fails(hipGetDevicePropertiesR0600(null_mut(), 0));
        fails(hipGetDevicePropertiesR0600(&mut properties, -1));
        fails(hipGetDevicePropertiesR0600(&mut properties, device_count()));
    }
}

fn device_compute_capability_validate_version() -> Outcome {
    for device in devices() {
        let (mut major, mut minor) = (-1, -1);
        // SAFETY: the pointers are to locals.
        unsafe {
            succeeds(hipDeviceComputeCapability(
                &mut major,
                &mut minor,
                device.as_raw(),
            ))
        };
        let expected = device.properties()?.compute_capability();
        assert_eq!((major.try_into()?, minor.try_into()?), expected);
    }
    Ok(())
}

fn device_compute_capability_negative() {
    // SAFETY: HIP checks for null, and checks device numbers.
    unsafe {
        fails(hipDeviceComputeCapability(null_mut(), &mut 0, 0));
        fails(hipDeviceComputeCapability(&mut 0, null_mut(), 0));
        fails(hipDeviceComputeCapability(&mut 0, &mut 0, -1));
        fails(hipDeviceComputeCapability(&mut 0, &mut 0, device_count()));
    }
}

fn device_get_name_check_prop_name() -> Outcome {
    for device in devices() {
        let mut name = [0u8; 256];
        // SAFETY: the length is the buffer's.
        unsafe {
            succeeds(hipDeviceGetName(
                name.as_mut_ptr().cast(),
                256,
                device.as_raw(),
            ))
        };
        assert_eq!(CStr::from_bytes_until_nul(&name)?.to_str()?, device.name()?);
    }
    Ok(())
}

fn device_get_name_neg_tst() {
    let mut buffer = [0; 256];
    let name = buffer.as_mut_ptr();
    // SAFETY: no length exceeds the buffer's, and HIP checks the rest.
    unsafe {
        expect(INVALID_VALUE, hipDeviceGetName(null_mut(), 256, 0));
        expect(INVALID_VALUE, hipDeviceGetName(name, 0, 0));
        expect(INVALID_VALUE, hipDeviceGetName(name, -1, 0));
        expect(INVALID_DEVICE, hipDeviceGetName(name, 256, device_count()));
    }
}

fn device_get_uuid_positive() -> Outcome {
    for device in devices() {
        assert_ne!(device.properties()?.uuid(), [0; 16]);
    }
    Ok(())
}

fn device_get_uuid_negative() {
    // SAFETY: HIP checks for null, and checks device numbers.
    unsafe {
        fails(hipDeviceGetUuid(null_mut(), 0));
        fails(hipDeviceGetUuid(&mut Default::default(), -1));
        fails(hipDeviceGetUuid(&mut Default::default(), device_count()));
    }
}

fn device_total_mem_validate_total_mem() -> Outcome {
    for device in devices() {
        let total = device.memory_info()?.total;
        assert_eq!(total, device.properties()?.total_memory());
    }
    Ok(())
}

fn device_total_mem_non_selected_device() -> Outcome {
    let [selected, other] = two_devices();
    let _current = selected.make_current()?;
    let mut total = 0;
    // SAFETY: the pointer is to a local.
    unsafe { succeeds(hipDeviceTotalMem(&mut total, other.as_raw())) };
    assert_eq!(total, other.properties()?.total_memory());
    Ok(())
}

fn device_total_mem_neg_tst() {
    // SAFETY: HIP checks for null, and checks device numbers.
    unsafe {
        expect(INVALID_VALUE, hipDeviceTotalMem(null_mut(), 0));
        expect(INVALID_DEVICE, hipDeviceTotalMem(&mut 0, -1));
        expect(INVALID_DEVICE, hipDeviceTotalMem(&mut 0, device_count()));
    }
}

fn device_get_pci_bus_id_check_pci_bus_id_with_attr() -> Outcome {
    for device in devices() {
        let address = device.pci_bus_id()?;
        let bus = address.split(':').nth(1).ok_or("no bus in the address")?;
        let expected = device.attribute(Attribute::PciBusId)?;
        assert_eq!(i32::from_str_radix(bus, 16)?, expected);
    }
    Ok(())
}

fn device_get_pci_bus_id_negative_partial_fill() -> Outcome {
    let address = device().pci_bus_id()?;
    let room = address.len() / 2;
    let mut buffer = [1u8; 20];
    // SAFETY: the length is less than the buffer's.
    unsafe {
        fails(hipDeviceGetPCIBusId(
            buffer.as_mut_ptr().cast(),
            room.try_into()?,
            0,
        ))
    };
    let written = CStr::from_bytes_with_nul(&buffer[..room])?;
    assert_eq!(written.to_str()?, &address[..room - 1]);
    assert_all(&buffer[room..], 1);
    Ok(())
}

fn device_get_pci_bus_id_neg_tst() {
    let mut buffer = [0; 20];
    let address = buffer.as_mut_ptr();
    // SAFETY: no length exceeds the buffer's, and HIP checks the rest.
    unsafe {
        fails(hipDeviceGetPCIBusId(null_mut(), 20, 0));
        fails(hipDeviceGetPCIBusId(address, 0, 0));
        fails(hipDeviceGetPCIBusId(address, -1, 0));
        fails(hipDeviceGetPCIBusId(address, 20, -1));
        fails(hipDeviceGetPCIBusId(address, 20, device_count()));
    }
}

fn device_get_by_pci_bus_id_functional() -> Outcome {
    for device in devices() {
        let address = CString::new(device.pci_bus_id()?)?;
        let mut found = -1;
        // SAFETY: both pointers are valid.
        unsafe { succeeds(hipDeviceGetByPCIBusId(&mut found, address.as_ptr())) };
        assert_eq!(Device::from_raw(found)?, device);
    }
    Ok(())
}

fn device_get_by_pci_bus_id_negative_null_chk() {
    // SAFETY: HIP checks for null.
    unsafe {
        fails(hipDeviceGetByPCIBusId(null_mut(), c"".as_ptr()));
        fails(hipDeviceGetByPCIBusId(&mut -1, null_mut()));
    }
}

fn device_get_by_pci_bus_id_negative_input_string() {
    for address in [c"", c"0000:"] {
        // SAFETY: both pointers are valid.
        unsafe { fails(hipDeviceGetByPCIBusId(&mut -1, address.as_ptr())) };
    }
}
