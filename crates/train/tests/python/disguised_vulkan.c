// Stands in for the Vulkan loader at REAL_LOADER, and disguises its software adapter as a discrete card.
//
//   CARD_SUBGROUPS     the fewest and the most units of a subgroup, as in "32 64"
//   CARD_MATRIX_SIDE   the side of the blocks that its matrix units multiply, or 0 for none
//   CARD_SHARED_BYTES  the shared memory of a workgroup
//   CARD_BUFFER_BYTES  the size of its largest buffer
//   CARD_DRIVER        its driver's version
//   CARD_IS_OLD        it has no Vulkan memory model, so that CubeCL compiles to WGSL
//   CARD_IGNORES       "all" kernels, or those with "matrices", do nothing
//   CARD_DUMP          a folder that gets each kernel's SPIR-V
//   CARD_LOST_WHEN     the device is lost once this file exists
//   CARD_LOG           a file that gets a "d" for each dispatch and an "s" for each submission
//
// Whatever is not set stays as the real adapter has it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

static PFN_vkGetInstanceProcAddr real_GetInstanceProcAddr;
static PFN_vkGetDeviceProcAddr real_GetDeviceProcAddr;
static PFN_vkGetPhysicalDeviceProperties real_GetPhysicalDeviceProperties;
static PFN_vkGetPhysicalDeviceProperties2 real_GetPhysicalDeviceProperties2;
static PFN_vkGetPhysicalDeviceFeatures2 real_GetPhysicalDeviceFeatures2;
static PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR real_GetPhysicalDeviceCooperativeMatrixPropertiesKHR;
static PFN_vkCreateShaderModule real_CreateShaderModule;
static PFN_vkCmdDispatch real_CmdDispatch;
static PFN_vkQueueSubmit real_QueueSubmit;

static void read_setting(const char *variable, uint32_t *value) {
    if (getenv(variable)) *value = strtoul(getenv(variable), NULL, 10);
}

static void log_event(char event) {
    if (!getenv("CARD_LOG")) return;
    FILE *log = fopen(getenv("CARD_LOG"), "a");
    fputc(event, log);
    fclose(log);
}

static void *find_in_chain(void *first, VkStructureType type) {
    VkBaseOutStructure *link = first;
    while (link && link->sType != type) link = link->pNext;
    return link;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    real_GetPhysicalDeviceProperties(device, properties);
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    strcpy(properties->deviceName, "Test Card");
    read_setting("CARD_SHARED_BYTES", &properties->limits.maxComputeSharedMemorySize);
    read_setting("CARD_BUFFER_BYTES", &properties->limits.maxStorageBufferRange);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
    real_GetPhysicalDeviceProperties2(device, properties);
    GetPhysicalDeviceProperties(device, &properties->properties);

    VkPhysicalDeviceSubgroupSizeControlProperties *sizes =
        find_in_chain(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    if (sizes && getenv("CARD_SUBGROUPS")) {
        sscanf(getenv("CARD_SUBGROUPS"), "%u %u", &sizes->minSubgroupSize, &sizes->maxSubgroupSize);
    }
    VkPhysicalDeviceDriverProperties *driver =
        find_in_chain(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    if (driver && getenv("CARD_DRIVER")) strcpy(driver->driverInfo, getenv("CARD_DRIVER"));
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *features) {
    real_GetPhysicalDeviceFeatures2(device, features);
    VkPhysicalDeviceVulkanMemoryModelFeatures *model =
        find_in_chain(features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES);
    if (model && getenv("CARD_IS_OLD")) model->vulkanMemoryModel = model->vulkanMemoryModelDeviceScope = VK_FALSE;
}

static VkResult GetPhysicalDeviceCooperativeMatrixPropertiesKHR(
    VkPhysicalDevice device, uint32_t *count, VkCooperativeMatrixPropertiesKHR *shapes) {
    VkResult result = real_GetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, count, shapes);
    // A side of 0 is one that nothing can use.
    for (uint32_t index = 0; shapes && index < *count; index++) {
        read_setting("CARD_MATRIX_SIDE", &shapes[index].MSize);
        read_setting("CARD_MATRIX_SIDE", &shapes[index].NSize);
        read_setting("CARD_MATRIX_SIDE", &shapes[index].KSize);
    }
    return result;
}

// From the SPIR-V specification. An instruction's first word has its length in the upper half and its opcode below.
enum { HEADER_WORDS = 5, OP_ENTRY_POINT = 15, OP_TYPE_COOPERATIVE_MATRIX = 4456 };

static const uint32_t *find_instruction(const VkShaderModuleCreateInfo *module, uint32_t opcode) {
    const uint32_t *end = module->pCode + module->codeSize / 4;
    for (const uint32_t *word = module->pCode + HEADER_WORDS; word < end; word += *word >> 16) {
        if ((*word & 0xffff) == opcode) return word;
    }
    return NULL;
}

// Writes a kernel that has this name and does nothing, and returns its number of words.
static size_t write_empty_kernel(uint32_t *words, const char *name) {
    size_t name_words = strlen(name) / 4 + 1;
    const uint32_t head[] = {
        0x07230203, 0x10000, 0, 5, 0,                   // SPIR-V 1.0, with ids below 5
        2 << 16 | 17, 1,                                // OpCapability Shader
        3 << 16 | 14, 0, 1,                             // OpMemoryModel Logical GLSL450
        (3 + name_words) << 16 | OP_ENTRY_POINT, 5, 1,  // OpEntryPoint GLCompute %1, and then its name
    };
    const uint32_t tail[] = {
        6 << 16 | 16, 1, 17, 1, 1, 1,  // OpExecutionMode %1 LocalSize 1 1 1
        2 << 16 | 19, 2,               // %2 = OpTypeVoid
        3 << 16 | 33, 3, 2,            // %3 = OpTypeFunction %2
        5 << 16 | 54, 2, 1, 0, 3,      // %1 = OpFunction %2 None %3
        2 << 16 | 248, 4,              // %4 = OpLabel
        1 << 16 | 253,                 // OpReturn
        1 << 16 | 56,                  // OpFunctionEnd
    };
    char *bytes = (char *)words;
    memcpy(bytes, head, sizeof head);
    strncpy(bytes + sizeof head, name, 4 * name_words);
    memcpy(bytes + sizeof head + 4 * name_words, tail, sizeof tail);
    return (sizeof head + sizeof tail) / 4 + name_words;
}

static VkResult CreateShaderModule(
    VkDevice device, const VkShaderModuleCreateInfo *given, const VkAllocationCallbacks *allocator, VkShaderModule *made) {
    static int count;
    const char *name = (const char *)(find_instruction(given, OP_ENTRY_POINT) + 3);
    if (getenv("CARD_DUMP")) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%d-%d-%s.spv", getenv("CARD_DUMP"), getpid(), count++, name);
        FILE *file = fopen(path, "wb");
        fwrite(given->pCode, 1, given->codeSize, file);
        fclose(file);
    }
    VkShaderModuleCreateInfo module = *given;
    uint32_t empty[256];
    const char *ignored = getenv("CARD_IGNORES");
    if (ignored && (strcmp(ignored, "all") == 0 || find_instruction(given, OP_TYPE_COOPERATIVE_MATRIX))) {
        module.codeSize = 4 * write_empty_kernel(empty, name);
        module.pCode = empty;
    }
    return real_CreateShaderModule(device, &module, allocator, made);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    log_event('d');
    real_CmdDispatch(commands, x, y, z);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *work, VkFence fence) {
    log_event('s');
    if (getenv("CARD_LOST_WHEN") && access(getenv("CARD_LOST_WHEN"), F_OK) == 0) return VK_ERROR_DEVICE_LOST;
    return real_QueueSubmit(queue, count, work, fence);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name);

// Gives our version of a function where there is one, and keeps the real one for it to call.
static PFN_vkVoidFunction intercept(const char *name, PFN_vkVoidFunction real) {
#define INTERCEPT(function, suffix)                         \
    if (real && strcmp(name, "vk" #function suffix) == 0) { \
        real_##function = (PFN_vk##function)real;           \
        return (PFN_vkVoidFunction)function;                \
    }
    INTERCEPT(GetDeviceProcAddr, "")
    INTERCEPT(GetPhysicalDeviceProperties, "")
    INTERCEPT(GetPhysicalDeviceProperties2, "")
    INTERCEPT(GetPhysicalDeviceProperties2, "KHR")
    INTERCEPT(GetPhysicalDeviceFeatures2, "")
    INTERCEPT(GetPhysicalDeviceCooperativeMatrixPropertiesKHR, "")
    INTERCEPT(CreateShaderModule, "")
    INTERCEPT(CmdDispatch, "")
    INTERCEPT(QueueSubmit, "")
    return real;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    return intercept(name, real_GetDeviceProcAddr(device, name));
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    if (!real_GetInstanceProcAddr) {
        void *loader = dlopen(getenv("REAL_LOADER"), RTLD_NOW | RTLD_DEEPBIND);
        real_GetInstanceProcAddr = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
    }
    return intercept(name, real_GetInstanceProcAddr(instance, name));
}
