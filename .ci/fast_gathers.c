// Preloaded where the CPU has AVX2 and no AVX-512, to tell lavapipe's LLVM that it is a Skylake.
//
// For other such CPUs, LLVM rewrites each gather as branches, in time that is quadratic in a kernel's length. A kernel
// then takes half a minute to compile. Skylake's gathers are plain AVX2, so the code runs on any of them.
#include <stddef.h>

typedef struct {
    const char *text;
    size_t length;
} StringRef;

// llvm::sys::getHostCPUName()
StringRef _ZN4llvm3sys14getHostCPUNameEv(void) {
    return (StringRef){"skylake", 7};
}
