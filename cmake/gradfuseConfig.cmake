# find_package(gradfuse) gives gradfuse::gradfuse, gradfuse::tool and gradfuse_add_model().
include("${CMAKE_CURRENT_LIST_DIR}/gradfuseTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/AddModel.cmake")
