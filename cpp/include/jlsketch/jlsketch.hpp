// The whole public API.
#pragma once

// IWYU pragma: begin_exports
#include "jlsketch/hadamard.hpp"
#include "jlsketch/projection.hpp"
#include "jlsketch/runtime.hpp"
#include "jlsketch/tokens.hpp"
#include "jlsketch/views.hpp"
// IWYU pragma: end_exports
