#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void *library_function(const char *soname, const char *name)
{
    void *library = dlopen(soname, RTLD_LAZY), *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "%s: cannot load %s, which it was built with: %s\n",
                program_invocation_short_name, soname, dlerror());
        exit(EXIT_FAILURE);
    }
    return function;
}
