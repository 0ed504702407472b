/* Shared libraries that are loaded at their first use. libldap and libxml2 bring twenty others,
 * which would take a fifth of a run that needs neither. */
#ifndef GLUEQ_BASE_LIBRARY_H
#define GLUEQ_BASE_LIBRARY_H

#include "base/memory.h"

/* Without the library the installation is broken, and this ends the program. */
void *library_function(const char *soname, const char *name) NEVER_NULL;

/* The function, with the type that the library's header declares. */
#define FROM_LIBRARY(soname, name)                                                                 \
    __extension__({                                                                                \
        static void *_Atomic address;                                                              \
        if (!address)                                                                              \
            address = library_function(soname, #name);                                             \
        (__typeof__(name) *)(void *)address;                                                       \
    })

#endif
