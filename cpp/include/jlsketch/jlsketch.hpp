// The whole public API.
#pragma once

// IWYU pragma: begin_exports
#include "jlsketch/families.hpp"
#include "jlsketch/hadamard.hpp"
#include "jlsketch/preprocessing.hpp"
#include "jlsketch/projection.hpp"
#include "jlsketch/quantizer.hpp"
#include "jlsketch/runtime.hpp"
#include "jlsketch/search.hpp"
#include "jlsketch/tokens.hpp"
#include "jlsketch/views.hpp"
// IWYU pragma: end_exports
