// Stands in for the Vulkan loader at LOADER, and asks the driver to unroll none of a kernel's loops.
//
// Lavapipe unrolls every short loop, and its LLVM then takes many times as long to compile the kernel. The request is
// only a hint, so the kernel means what it did.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

// From the SPIR-V specification. An instruction's first word has its length in the upper half and its opcode below.
enum { HEADER_WORDS = 5, OP_LOOP_MERGE = 246, LOOP_CONTROL_WORD = 3, DONT_UNROLL = 2 };

static PFN_vkGetDeviceProcAddr real_GetDeviceProcAddr;
static PFN_vkCreateShaderModule real_CreateShaderModule;

static VkResult CreateShaderModule(
    VkDevice device, const VkShaderModuleCreateInfo *given, const VkAllocationCallbacks *allocator, VkShaderModule *made) {
    uint32_t *code = memcpy(malloc(given->codeSize), given->pCode, given->codeSize);
    for (uint32_t *word = code + HEADER_WORDS; word < code + given->codeSize / 4; word += *word >> 16) {
        if ((*word & 0xffff) == OP_LOOP_MERGE && word[LOOP_CONTROL_WORD] == 0) word[LOOP_CONTROL_WORD] = DONT_UNROLL;
    }
    VkShaderModuleCreateInfo module = *given;
    module.pCode = code;
    VkResult result = real_CreateShaderModule(device, &module, allocator, made);
    free(code);
    return result;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    PFN_vkVoidFunction real = real_GetDeviceProcAddr(device, name);
    if (strcmp(name, "vkCreateShaderModule") != 0) return real;
    real_CreateShaderModule = (PFN_vkCreateShaderModule)real;
    return (PFN_vkVoidFunction)CreateShaderModule;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    void *loader = dlopen(LOADER, RTLD_NOW | RTLD_DEEPBIND);
    PFN_vkVoidFunction real = ((PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr"))(instance, name);
    if (!real || strcmp(name, "vkGetDeviceProcAddr") != 0) return real;
    real_GetDeviceProcAddr = (PFN_vkGetDeviceProcAddr)real;
    return (PFN_vkVoidFunction)GetDeviceProcAddr;
}
