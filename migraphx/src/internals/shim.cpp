// C entry points for the parts of MIGraphX that have no C API. build.rs makes a shared object of
// this file, and shim.rs declares the same functions.
//
// The C API's program and parameter handles point at structs whose only member is the C++ object.

#include <migraphx/context.hpp>
#include <migraphx/gpu/analyze_streams.hpp>
#include <migraphx/instruction.hpp>
#include <migraphx/program.hpp>

#include <cstddef>
#include <exception>
#include <sstream>
#include <string>
#include <string_view>
#include <unordered_map>

#define EXPORT extern "C" __attribute__((visibility("default")))

// Hands text to Rust, which copies it.
struct text_sink {
    void* state;
    void (*push)(void* state, const char* text, std::size_t length);

    void operator()(std::string_view text) const { push(state, text.data(), text.size()); }
};

namespace {

template <class Body>
bool guarded(text_sink error, Body body) noexcept {
    try {
        body();
        return true;
    } catch (const std::exception& exception) {
        error(exception.what());
    } catch (...) {
        error("an exception of an unknown type");
    }
    return false;
}

} // namespace

// Reports each race as two texts: the instruction, then the one that it should follow.
EXPORT bool shim_analyze_streams(const migraphx::program* program, text_sink races,
                                 text_sink error) noexcept {
    return guarded(error, [&] {
        std::unordered_map<migraphx::instruction_ref, std::string> names;
        for (const auto* module : program->get_modules()) {
            names = module->print([](auto, const auto&) {}, names);
            for (const auto& race : migraphx::gpu::analyze_streams(*module)) {
                for (auto instruction : {race.ins, race.before}) {
                    std::ostringstream text;
                    migraphx::instruction::print(text, instruction, names);
                    races(text.str());
                }
            }
        }
    });
}

EXPORT bool shim_dry_run(const migraphx::program* program, text_sink error) noexcept {
    return guarded(error, [&] { program->dry_run({}); });
}

// The program must be compiled.
EXPORT bool shim_context_copy(const migraphx::program* program, migraphx::context** copy,
                              text_sink error) noexcept {
    return guarded(error, [&] { *copy = new migraphx::context(program->get_context()); });
}

// The program must be compiled.
EXPORT bool shim_context_is_shared(const migraphx::context* copy,
                                   const migraphx::program* program) noexcept {
    return is_shared(*copy, program->get_context());
}

EXPORT void shim_context_destroy(migraphx::context* copy) noexcept { delete copy; }
