// JLSKETCH_API marks what a shared build exports. Everything else is hidden.
#pragma once

#ifndef JLSKETCH_SHARED
#define JLSKETCH_API
#elif !defined(_WIN32)
#define JLSKETCH_API __attribute__((visibility("default")))
#elif defined(jlsketch_EXPORTS)
#define JLSKETCH_API __declspec(dllexport)
#else
#define JLSKETCH_API __declspec(dllimport)
#endif
