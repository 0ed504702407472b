#ifndef GLUEQ_BASE_PASSWORD_H
#define GLUEQ_BASE_PASSWORD_H

#include "base/error.h"

/* The file's first line, for the caller to free. NULL if it is empty or cannot be read. */
char *password_read(const char *path, struct error *err);

#endif
