#include <errno.h>
#include <fcntl.h>
#include <ldap_features.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/password.h"
#include "base/text.h"
#include "cli/check/checks.h"
#include "ldif/ldap_push.h"
#include "pipeline/delivery.h"
#include "runner/environment.h"

/* 0 if a file can be made in the directory, else an errno value. */
static int write_obstacle(const char *directory)
{
    struct statvfs space;
    if (faccessat(AT_FDCWD, directory, W_OK | X_OK, AT_EACCESS) < 0 ||
        statvfs(directory, &space) < 0)
        return errno;
    return space.f_blocks > 0 && (geteuid() == 0 ? space.f_bfree : space.f_bavail) == 0 ? ENOSPC
                                                                                        : 0;
}

/* The same, for the directory that holds `path`. */
static int replace_obstacle(const char *path)
{
    char *copy = xstrdup(path);
    int cause = write_obstacle(dirname(copy));
    free(copy);
    return cause;
}

static void check_foreign_state(struct findings *findings, const char *path,
                                const struct stat *status)
{
    const struct passwd *account = getpwuid(status->st_uid);
    const char *owner = account ? account->pw_name : "another account";
    if (faccessat(AT_FDCWD, path, R_OK | X_OK, AT_EACCESS) < 0) {
        finding(findings, SEVERITY_PROBLEM, "the state directory %s cannot be read: %s", path,
                strerror(errno));
        remedy(findings, "chmod 755 %s", path);
    } else if (!(status->st_mode & S_IWUSR)) {
        finding(findings, SEVERITY_PROBLEM, "the state directory %s is not writable by its owner",
                path);
        remedy(findings, "chmod 755 %s", path);
    } else {
        finding(findings, SEVERITY_OK, "the state directory %s is read here, and written by %s",
                path, owner);
    }
}

void check_state(struct findings *findings, const struct config *config)
{
    const char *path = config->snapshot.state_dir;
    if (!path) {
        finding(findings, SEVERITY_WARNING,
                "no state directory: no history, no learned waits and no "
                "last good figures in an outage");
        remedy(findings, "make /var/lib/glueq, owned by the account that runs glueq snapshot");
        return;
    }
    struct stat status;
    int cause = stat(path, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (!cause && status.st_uid != geteuid()) {
        check_foreign_state(findings, path, &status);
    } else if (cause == ENOENT && replace_obstacle(path) == 0) {
        finding(findings, SEVERITY_WARNING,
                "the state directory %s is missing, and the first account to run glueq will own it",
                path);
        remedy(findings, "make it, owned by the account that runs glueq snapshot");
    } else if (cause || (cause = write_obstacle(path))) {
        finding(findings, SEVERITY_PROBLEM, "the state directory %s is not writable: %s", path,
                strerror(cause));
        remedy(findings, "make it a directory with free space, owned by the account that runs "
                         "glueq snapshot");
    } else if (!(status.st_mode & (S_IXGRP | S_IXOTH))) {
        finding(findings, SEVERITY_WARNING,
                "the state directory %s is writable, but closed to BDII's and MonALISA's accounts",
                path);
        remedy(findings, "chmod 755 %s", path);
    } else {
        finding(findings, SEVERITY_OK, "the state directory %s is writable", path);
    }
}

void check_config_file(struct findings *findings, const char *path)
{
    struct stat status;
    if (!path) {
        finding(findings, SEVERITY_OK, "there is no configuration file, so the defaults hold");
    } else if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
               !(status.st_mode & (S_IRGRP | S_IROTH))) {
        finding(findings, SEVERITY_WARNING,
                "the configuration %s is valid, but only its owner can read it", path);
        remedy(findings, "chmod 644 %s; it holds no secret", path);
    } else {
        finding(findings, SEVERITY_OK, "the configuration %s is valid", path);
    }
}

static void check_password(struct findings *findings, const char *path)
{
    struct error err;
    char *password = path ? password_read(path, &err) : NULL;
    if (path && !password) {
        finding(findings, SEVERITY_WARNING, "%s", err.message);
        remedy(findings,
               "put the password there, for the account that runs glueq snapshot or send");
    }
    free(password);
}

void check_destinations(struct findings *findings, const struct config *config)
{
    const struct snapshot_config *to = &config->snapshot;
    for (const struct format *format = formats; format->name; format++) {
        const char *path = format_path(format, config);
        if (!path)
            continue;
        int cause = replace_obstacle(path);
        finding(findings, cause ? SEVERITY_WARNING : SEVERITY_OK, "this account %s replace %s%s%s",
                cause ? "cannot" : "can", path, cause ? ": " : "", cause ? strerror(cause) : "");
        if (cause)
            remedy(findings, "let the account that runs glueq snapshot write to its directory");
    }
    struct error err;
    for (const char **uri = to->ldap; uri && *uri; uri++)
        if (ldap_push_check(*uri, config, &err) < 0)
            finding(findings, SEVERITY_PROBLEM, "%s", err.message);
    check_password(findings, to->apmon_password_file);
    check_password(findings, config->ldap.password_file);
    check_password(findings, config->ldap.glue2_password_file);
}

/* OpenLDAP 2.5 took -h and -p from its tools, and bdii followed only in 6.0.2. */
void check_bdii(struct findings *findings)
{
    char *path = environment_find(&(struct environment){0}, "bdii-update");
    if (!path)
        path = xstrdup("/usr/sbin/bdii-update");
    struct buffer script = {0};
    struct error absent;
    if (file_read(AT_FDCWD, path, 1 << 20, &script, &absent) == 0) {
        bool broken = LDAP_VENDOR_VERSION >= 20500 && strstr(buffer_text(&script), " -h %s -p %s");
        if (broken) {
            finding(findings, SEVERITY_WARNING,
                    "%s publishes nothing: like bdii 6.0.0 of Debian 12, "
                    "it passes -h and -p, which OpenLDAP 2.5 refuses",
                    path);
            remedy(findings,
                   "install bdii 6.0.2 or later, or mend it: sed -i 's|-h %%s -p %%s|-H "
                   "ldap://%%s:%%s|' %s",
                   path);
        } else {
            finding(findings, SEVERITY_OK, "%s suits this host's OpenLDAP", path);
        }
    }
    buffer_free(&script);
    free(path);
}
