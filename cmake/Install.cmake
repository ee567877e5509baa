# What `cmake --install` and CPack deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/gradfuse")
set_target_properties(gradfuse-tool PROPERTIES EXPORT_NAME tool)
install(TARGETS gradfuse gradfuse-tool EXPORT gradfuse INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT gradfuse NAMESPACE gradfuse:: FILE gradfuseTargets.cmake DESTINATION "${package_folder}")
install(FILES include/gradfuse/Compiler.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/gradfuse")

write_basic_package_version_file(gradfuseConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/gradfuseConfig.cmake cmake/AddModel.cmake cmake/GeneratedLibrary.cmake
              "${PROJECT_BINARY_DIR}/gradfuseConfigVersion.cmake"
        DESTINATION "${package_folder}")
install(FILES tools/completion/gradfuse.bash RENAME gradfuse
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES README.md DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}")

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The gradfuse maintainers")
set(CPACK_PACKAGE_DESCRIPTION "Compiles an ONNX or MindIR model to a training step.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler")
include(CPack)
