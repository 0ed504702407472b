#include "runner/accounts.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"

#define USER_KEY "user\t"
#define GID_KEY "gid\t"

struct look_ups {
    struct intern_table keys; /* USER_KEY or GID_KEY, then the name or number */
    const char **groups;      /* by key; NULL if unknown */
    struct arena *arena;
};

/* The errors with which getpwnam() and getgrgid() may say "no such entry". */
static bool is_absence(int cause)
{
    return cause == 0 || cause == ENOENT || cause == ESRCH || cause == EBADF || cause == EPERM;
}

/* Prints "KEY<tab>GROUP" if the key is known. Returns 0 or an errno value. */
static int print_group(const char *key)
{
    const char *name = strchr(key, '\t') + 1;
    int64_t gid = 0;
    errno = 0;
    if (text_starts_with(key, USER_KEY)) {
        const struct passwd *user = getpwnam(name);
        if (!user)
            return is_absence(errno) ? 0 : errno;
        gid = user->pw_gid;
    } else {
        parse_count(name, UINT32_MAX, &gid);
    }
    errno = 0;
    const struct group *group = getgrgid((gid_t)gid);
    if (group)
        dprintf(STDOUT_FILENO, "%s\t%s\n", key, group->gr_name);
    else if (is_absence(errno))
        dprintf(STDOUT_FILENO, "%s\t%ld\n", key, (long)gid);
    else
        return errno;
    return 0;
}

static int print_groups(void *context)
{
    const struct intern_table *keys = &((struct look_ups *)context)->keys;
    for (size_t i = 0; i < keys->count; i++) {
        int cause = print_group(keys->items[i].text);
        if (cause) {
            dprintf(STDERR_FILENO, "%s: %s\n", strchr(keys->items[i].text, '\t') + 1,
                    strerror(cause));
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}

static int read_group(void *context, char *line, struct error *err)
{
    struct look_ups *look_ups = context;
    char *group = strrchr(line, '\t');
    if (!group)
        return fail(err, "expected a kind, a name and a group, between tabs");
    *group++ = '\0';
    uint32_t key = intern_find(&look_ups->keys, line);
    if (key != NOT_FOUND)
        look_ups->groups[key] = arena_strdup(look_ups->arena, group);
    return 0;
}

/* The number of the owner's key, or NOT_FOUND if there is nothing to look up. */
static uint32_t add_key(struct intern_table *keys, const struct owner *owner)
{
    int64_t gid;
    char *key;
    if (parse_count(owner->group, UINT32_MAX, &gid))
        key = xasprintf(GID_KEY "%s", owner->group);
    else if (!*owner->group && *owner->user && !strpbrk(owner->user, "\t\r\n"))
        key = xasprintf(USER_KEY "%s", owner->user);
    else
        return NOT_FOUND;
    uint32_t number = intern_add(keys, key);
    free(key);
    return number;
}

int accounts_resolve(struct runner *runner, struct cluster *cluster, struct error *err)
{
    struct look_ups look_ups = {.arena = &cluster->arena};
    uint32_t *keys = xcalloc(cluster->owner_count, sizeof *keys);
    for (size_t i = 0; i < cluster->owner_count; i++)
        keys[i] = add_key(&look_ups.keys, &cluster->owners[i]);
    look_ups.groups = xcalloc(look_ups.keys.count, sizeof *look_ups.groups);

    struct command command = {.argv = WORDS("the look-up of accounts"),
                              .in_child = print_groups,
                              .on_line = read_group,
                              .context = &look_ups};
    int result = look_ups.keys.count ? runner_run(runner, &command, 1, err) : 0;
    for (size_t i = 0; i < cluster->owner_count; i++)
        if (keys[i] != NOT_FOUND && look_ups.groups[keys[i]]) {
            struct owner *owner = &cluster->owners[i];
            owner->gid = *owner->group ? owner->group : NULL;
            owner->group = look_ups.groups[keys[i]];
        }

    free(keys);
    free(look_ups.groups);
    intern_free(&look_ups.keys);
    return result;
}
