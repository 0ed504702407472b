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

PKG_CHECK_MODULES([LIBRARIES], [jansson >= 2.11 smartcols >= 2.37 zlib])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_clockjoin_np], [pthread], [], [AC_MSG_ERROR([glibc 2.31 or later is missing])])

# GLUEQ_SONAME(LIBRARY, FLAGS, FUNCTION, WHAT): names the file that src/base/library.c is to load.
AC_CHECK_TOOL([OBJDUMP], [objdump])
AC_DEFUN([GLUEQ_SONAME], [
  AC_MSG_CHECKING([for $4])
  other_libs=$LIBS LIBS="$2 $LIBS" soname=
  AC_LINK_IFELSE([AC_LANG_CALL([], [$3])],
    [soname=$($OBJDUMP -p conftest$EXEEXT | sed -n 's/^ *NEEDED *\($1[[.-]]\)/\1/p')])
  LIBS=$other_libs
  AC_MSG_RESULT([${soname:-no}])
  AS_IF([test -z "$soname"], [AC_MSG_ERROR([$4 is missing])])
  AC_DEFINE_UNQUOTED(AS_TR_CPP([$1_SONAME]), ["$soname"], [The file of $4.])])

PKG_CHECK_MODULES([LIBXML2], [libxml-2.0 >= 2.9])
GLUEQ_SONAME([libxml2], [$LIBXML2_LIBS], [xmlParseChunk], [a shared libxml2])
AC_CHECK_HEADERS([ldap.h ldif.h], [], [AC_MSG_ERROR([OpenLDAP's headers are missing])],
                 [#include <stdio.h>
                  #include <lber.h>])
GLUEQ_SONAME([libldap], [-lldap -llber], [ldap_connect], [a shared libldap 2.5 or later])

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
