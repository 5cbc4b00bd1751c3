// A wheel's static library is built by a recent GCC, and may be linked by an older one. From GCC 13
// on, std::string calls a function that only the newer runtime has, so the library carries its own.
#include <string>

#if defined(__GLIBCXX__) && _GLIBCXX_RELEASE >= 13 && _GLIBCXX_USE_CXX11_ABI
template void std::string::_M_replace_cold(char*, size_type, const char*, size_type, size_type);
#endif
