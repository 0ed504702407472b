AC_PREREQ([2.69])
AC_INIT([glueq], [1.0.0])
AC_CONFIG_SRCDIR([src/base/error.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([LIBRARIES], [libxml-2.0 >= 2.9 jansson >= 2.11 smartcols >= 2.37 zlib])
AC_CHECK_HEADERS([ldap.h ldif.h], [], [AC_MSG_ERROR([OpenLDAP's headers are missing])],
                 [#include <stdio.h>
                  #include <lber.h>])
AC_CHECK_LIB([ldap], [ldap_connect], [LIBRARIES_LIBS="$LIBRARIES_LIBS -lldap -llber -lm"],
             [AC_MSG_ERROR([libldap 2.5 or later is missing])], [-llber])

# Only `make check` needs these.
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [], [AC_MSG_WARN([`make check' needs Check])])
AC_ARG_VAR([PYTHON], [a Python 3 that has pytest, jsonschema and python-ldap])
AC_CACHE_CHECK([for a Python with the tests' modules], [ac_cv_path_PYTHON],
  [AC_PATH_PROGS_FEATURE_CHECK([PYTHON], [python3],
    [AS_IF(["$ac_path_PYTHON" -c 'import pytest, jsonschema, ldif' 2>/dev/null],
           [ac_cv_path_PYTHON=$ac_path_PYTHON ac_path_PYTHON_found=:])],
    [ac_cv_path_PYTHON=/usr/bin/python3])])
AC_SUBST([PYTHON], [$ac_cv_path_PYTHON])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
