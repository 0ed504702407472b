#include "tests/fuzz/site.h"
#include "tests/fuzz/targets.h"

bool fuzz_backend(const struct input *input, const char *name)
{
    struct site site;
    bool accepted = site_configure(&site, input) && site_survey(&site, name);
    if (accepted)
        site_use(&site);
    site_free(&site);
    return accepted;
}
