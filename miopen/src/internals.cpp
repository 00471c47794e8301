// Calls MIOpen's checkNumericsImpl and stops its exceptions, which must not reach Rust.
// The function arrives as a pointer, so this needs neither MIOpen's headers nor its library.

#include <cstddef>
#include <cstdio>
#include <exception>

// The C++ references are the C API's handles, and are passed as pointers are.
using CheckNumericsImpl = bool (*)(const void* handle, int mode, const void* descriptor,
                                   const void* data, bool is_input);

// Returns the function's result as 0 or 1, or -1 with the exception's text in `message`.
extern "C" int rocm_miopen_check_numerics_impl(CheckNumericsImpl function, const void* handle,
                                               int mode, const void* descriptor, const void* data,
                                               bool is_input, char* message,
                                               std::size_t capacity) noexcept {
    try {
        return function(handle, mode, descriptor, data, is_input);
    } catch (const std::exception& exception) {
        std::snprintf(message, capacity, "%s", exception.what());
    } catch (...) {
        std::snprintf(message, capacity, "an exception of unknown type");
    }
    return -1;
}
