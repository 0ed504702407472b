#include "base/password.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

#define FILE_LIMIT 4096
#define BYTE_ORDER_MARK "\ufeff"

char *password_read(const char *path, struct error *err)
{
    struct buffer text = {0};
    char *password = NULL;
    if (file_read(AT_FDCWD, path, FILE_LIMIT, &text, err) == 0) {
        const char *line = buffer_text(&text);
        line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        size_t length = strcspn(line, "\r\n");
        if (length > 0)
            password = xstrndup(line, length);
        else
            error_set(err, "the first line of %s holds no password", path);
    }
    buffer_free(&text);
    return password;
}
