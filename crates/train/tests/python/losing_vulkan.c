// Stands in for the Vulkan loader, and loses the device once the file named by LOSE_WHEN exists.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEVICE_LOST (-4)

typedef void *(*Lookup)(void *, const char *);
static Lookup instance_lookup, device_lookup;
static int (*submit)(void *, uint32_t, const void *, uint64_t);

static int losing_submit(void *queue, uint32_t count, const void *work, uint64_t fence) {
    return access(getenv("LOSE_WHEN"), F_OK) == 0 ? DEVICE_LOST : submit(queue, count, work, fence);
}

static void *losing_lookup(void *device, const char *name) {
    if (strcmp(name, "vkQueueSubmit") != 0) return device_lookup(device, name);
    submit = device_lookup(device, name);
    return losing_submit;
}

void *vkGetInstanceProcAddr(void *instance, const char *name) {
    if (!instance_lookup) instance_lookup = dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
    if (strcmp(name, "vkGetDeviceProcAddr") != 0) return instance_lookup(instance, name);
    device_lookup = instance_lookup(instance, name);
    return losing_lookup;
}
