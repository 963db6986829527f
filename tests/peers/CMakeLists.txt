set(FEDBENCH_PEER_PYTHON "" CACHE FILEPATH "A Python with the packages of tests/peers/requirements.txt")

fedbench_driver(peer_driver peer_driver.cpp)
fedbench_driver(mlp_driver mlp_driver.cpp)

# The environment's FEDBENCH_PEER_PYTHON, when the test runs, comes before the cache's.
add_test(NAME peers
         COMMAND sh -c [[python=${FEDBENCH_PEER_PYTHON:-$0}
                         [ -n "$python" ] || { echo "set FEDBENCH_PEER_PYTHON"; exit 77; }
                         exec "$python" -B -m pytest -q -rsP -p no:cacheprovider "$1"]]
                 "${FEDBENCH_PEER_PYTHON}" ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(peers PROPERTIES LABELS full TIMEOUT 7200 SKIP_RETURN_CODE 77
                     ENVIRONMENT "FEDBENCH=${PROJECT_BINARY_DIR}/fedbench;PYTHONPATH=${PROJECT_BINARY_DIR}/${python_folder}")
