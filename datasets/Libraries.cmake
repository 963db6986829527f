# fedbench_formats: the libraries that fetch and decode data. The fuzzer's project includes it too.
find_package(CURL REQUIRED)
find_package(JPEG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(ZLIB REQUIRED)
add_library(fedbench_formats INTERFACE)
target_link_libraries(fedbench_formats INTERFACE CURL::libcurl JPEG::JPEG PNG::PNG TIFF::TIFF
                      OpenSSL::Crypto ZLIB::ZLIB)

# These are found by header: their CMake packages are missing on some systems, or need their tools.
foreach(header zip.h dcmtk/dcmdata/dcfilefo.h FreeImage.h libexif/exif-data.h openjpeg.h
               webp/demux.h)
  get_filename_component(name ${header} NAME_WE)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES openjpeg-2.5 openjpeg-2.4 REQUIRED)
  target_include_directories(fedbench_formats SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
endforeach()
foreach(name zip dcmjpeg dcmjpls dcmimage dcmimgle dcmdata oflog ofstd freeimage exif openjp2
             webpdemux webp)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  target_link_libraries(fedbench_formats INTERFACE ${${name}_LIBRARY})
endforeach()
