#include "datasets/download/downloads.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "core/error.hpp"

namespace fedbench {
namespace {

std::string hub() {
  const char* endpoint = std::getenv("HF_ENDPOINT");
  std::string address =
      endpoint == nullptr || *endpoint == '\0' ? "https://huggingface.co" : endpoint;
  return address.erase(address.find_last_not_of('/') + 1);
}

Download timm_weights(std::string name, std::string_view repository, std::string_view revision,
                      std::string sha256, std::uint64_t bytes, std::string_view licence) {
  const std::string file = fmt::format("{}.safetensors", repository);
  return {.name = std::move(name),
          .summary = fmt::format("ImageNet weights, timm/{}", repository),
          .address =
              fmt::format("{}/timm/{}/resolve/{}/model.safetensors", hub(), repository, revision),
          .file = file,
          .target = fmt::format("{}/{}", kImageNetWeights, file),
          .sha256 = std::move(sha256),
          .bytes = bytes,
          .credit = fmt::format("Wightman, PyTorch Image Models, and the authors named at "
                                "https://huggingface.co/timm/{}",
                                repository),
          .licence = fmt::format("{}; ImageNet has terms of its own", licence)};
}

Download medmnist_set(const std::string& name, std::string summary, std::string md5,
                      std::uint64_t bytes, std::string licence = "CC BY 4.0") {
  return {
      .name = name,
      .summary = std::move(summary),
      .address = fmt::format("https://zenodo.org/records/10519652/files/{}.npz?download=1", name),
      .file = name + ".npz",
      .target = name + ".npz",
      .md5 = std::move(md5),
      .bytes = bytes,
      .credit = "Yang et al., MedMNIST v2, Zenodo record 10519652",
      .licence = std::move(licence)};
}

Download fashion_mnist() {
  const auto part = [](const std::string& file, const char* md5, std::uint64_t bytes) {
    return Download{.address = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/" + file,
                    .file = file,
                    .md5 = md5,
                    .bytes = bytes};
  };
  return {
      .name = "fashion-mnist",
      .summary = "70,000 pictures of clothes at 28 x 28, 10 classes",
      .target = "fashion-mnist",
      .packing = Packing::folder,
      .bytes = 30'900'000,
      .credit = "Xiao, Rasul and Vollgraf 2017, Fashion-MNIST; Zalando SE",
      .licence = "MIT",
      .parts = {part("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d", 26'400'000),
                part("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe", 29'500),
                part("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79", 4'400'000),
                part("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310", 5'100)}};
}

Download heart_disease() {
  const auto part = [](std::string_view site, const char* sha256, std::uint64_t bytes) {
    const std::string file = fmt::format("processed.{}.data", site);
    return Download{
        .address =
            "https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/" + file,
        .file = file,
        .sha256 = sha256,
        .bytes = bytes};
  };
  return {
      .name = "heart",
      .summary = "A table of 740 patients at four hospitals, with FLamby's split",
      .target = "heart.csv",
      .packing = Packing::heart_table,
      .bytes = 39'570,
      .credit = "Janosi, Steinbrunn, Pfisterer and Detrano 1988, UCI Heart Disease; FLamby",
      .licence = "CC BY 4.0; confirm it on the publisher's page",
      .parts = {
          part("cleveland", "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8",
               18'461),
          part("hungarian", "d1ad108f785768cd3d7e82dc522e6f5a61eea93cccfb3a46ee8076f73fc3d796",
               10'263),
          part("switzerland", "834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314",
               4'109),
          part("va", "e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f", 6'737)}};
}

}  // namespace

std::span<const Download> downloads() {
  static const std::array kDownloads{
      Download{.name = "pneumoniamnist",
               .summary = "5,856 chest X-rays at 28 x 28",
               .address = "https://zenodo.org/records/10519652/files/pneumoniamnist.npz?download=1",
               .file = "pneumoniamnist.npz",
               .target = "pneumoniamnist.npz",
               .sha256 = "e1792d3f03751cb101e99f19a63b3c1941436c988665f47853417b05be250cd8",
               .bytes = 4'170'669,
               .credit = "Yang et al., MedMNIST v2, Zenodo record 10519652",
               .licence = "CC BY 4.0"},
      Download{.name = "chest_xray",
               .summary = "The same X-rays at full size",
               .address = "https://data.mendeley.com/public-files/datasets/rscbjbr9sj/files/"
                          "f12eaf6d-6023-432f-acc9-80c9d7393433/file_downloaded",
               .file = "ChestXRay2017.zip",
               .target = "chest_xray",
               .packing = Packing::whole_zip,
               .sha256 = "13efc055629733dbab07877f8b3c9f81097840dbcdaa326a8542322c2281ce36",
               .bytes = 1'235'512'464,
               .credit = "Kermany, Zhang and Goldbaum 2018, doi:10.17632/rscbjbr9sj.2",
               .licence = "CC BY 4.0; confirm it on the publisher's page"},
      Download{.name = "glove",
               .summary = "GloVe 6B word vectors, of 50 values",
               .address = "https://downloads.cs.stanford.edu/nlp/data/glove.6B.zip",
               .file = "glove.6B.zip",
               .target = "glove.6B.50d.txt",
               .packing = Packing::zip_member,
               .sha256 = "d8f717f8dd4b545cb7f418ef9f3d0c3e6e68a6f48b97d32f8b7aae40cb31f96f",
               .bytes = 862'000'000,
               .credit = "Pennington, Socher and Manning 2014, GloVe: Global Vectors for Word "
                         "Representation",
               .licence = "PDDL 1.0; confirm it on the publisher's page"},
      medmnist_set("pathmnist", "107,180 patches of colon tissue, 9 classes",
                   "a8b06965200029087d5bd730944a56c1", 206'000'000),
      medmnist_set("dermamnist", "10,015 skin lesions, 7 classes",
                   "0744692d530f8e62ec473284d019b0c7", 20'000'000, "CC BY-NC 4.0"),
      medmnist_set("octmnist", "109,309 retinal OCT scans, 4 classes",
                   "c68d92d5b585d8d81f7112f81e2d0842", 55'000'000),
      medmnist_set("retinamnist", "1,600 fundus photographs, 5 grades",
                   "bd4c0672f1bba3e3a89f0e4e876791e4", 3'300'000),
      medmnist_set("breastmnist", "780 breast ultrasound images, 2 classes",
                   "750601b1f35ba3300ea97c75c52ff8f6", 560'000),
      medmnist_set("bloodmnist", "17,092 blood cells, 8 classes",
                   "7053d0359d879ad8a5505303e11de1dc", 35'000'000),
      medmnist_set("tissuemnist", "236,386 kidney cells, 8 classes",
                   "ebe78ee8b05294063de985d821c1c34b", 125'000'000),
      medmnist_set("organamnist", "Axial CT slices of 11 organs",
                   "68e3f8846a6bd62f0c9bf841c0d9eacc", 38'000'000),
      medmnist_set("organcmnist", "Coronal CT slices of 11 organs",
                   "b9ceb9546e10131b32923c5bbeaea2b1", 16'000'000),
      medmnist_set("organsmnist", "Sagittal CT slices of 11 organs",
                   "9ab87b696fb54e2a387ebe992d6ed5f1", 17'000'000),
      fashion_mnist(),
      Download{.name = "cifar10",
               .summary = "60,000 colour photographs at 32 x 32, 10 classes",
               .address = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
               .file = "cifar-10-binary.tar.gz",
               .target = "cifar10",
               .packing = Packing::flat_tar,
               .md5 = "c32a1d4ab5d03f1284b67883e8d87530",
               .bytes = 170'052'171,
               .credit = "Krizhevsky 2009, Learning Multiple Layers of Features from Tiny Images",
               .licence = "See the publisher's page"},
      heart_disease(),
      // timm has no weights for resnet152v2, and xception's only in PyTorch's own format.
      timm_weights("densenet121", "densenet121.ra_in1k", "92007b6200e0b4a4fe68cb4e3947022a928aaaae",
                   "eae900d8ae5b3716efa7f443fcc692aeb5a7f01f72581835c03c8c495f9eda10", 32'334'434,
                   "Apache 2.0"),
      timm_weights("densenet169", "densenet169.tv_in1k", "main", "", 57'000'000, "Apache 2.0"),
      timm_weights("mobilenetv2", "mobilenetv2_100.ra_in1k",
                   "5afa12513b048c79b9147a5d210e9bdc50035481",
                   "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e", 14'184'144,
                   "Apache 2.0"),
      timm_weights("inceptionv3", "inception_v3.tv_in1k",
                   "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
                   "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb", 95'533'832,
                   "Apache 2.0"),
      timm_weights("resnet50", "resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef",
                   "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb", 102'469'840,
                   "Apache 2.0"),
      timm_weights("vgg16", "vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
                   "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8", 553'432'986,
                   "BSD 3-Clause"),
  };
  return kDownloads;
}

std::vector<Download> downloads_named(std::string_view name) {
  std::vector<Download> found;
  std::vector<std::string_view> names;
  for (const Download& download : downloads()) {
    if (download.name == name || (name == kImageNetWeights && download.is_weights())) {
      found.push_back(download);
    }
    names.emplace_back(download.name);
  }
  if (!found.empty()) return found;
  if (name == "chestmnist") {
    throw InputError("ChestMNIST has several labels for each image, and fedbench trains on one");
  }
  throw InputError("there is no download \"{}\": use {}, or {} for all the weights", name,
                   fmt::join(names, ", "), kImageNetWeights);
}

std::filesystem::path cache_folder() {
  constexpr std::array kPlaces{std::pair{"FEDBENCH_CACHE", ""},
                               std::pair{"XDG_CACHE_HOME", "fedbench"},
                               std::pair{"HOME", ".cache/fedbench"}};
  for (const auto& [variable, below] : kPlaces) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return std::filesystem::absolute(value) / below;
  }
  throw InputError("HOME is not set: name a folder for downloads with FEDBENCH_CACHE");
}

std::filesystem::path path_or_fetched(const std::filesystem::path& given) {
  const std::string name = given.string();
  const auto data = std::ranges::find(downloads(), name, &Download::name);
  const bool is_data = data != downloads().end() && !data->is_weights();
  std::error_code ignored;
  if ((!is_data && name != kImageNetWeights) || std::filesystem::exists(given, ignored))
    return given;
  std::filesystem::path fetched = cache_folder() / (is_data ? data->target : name);
  if (std::filesystem::exists(fetched, ignored)) return fetched;
  throw InputError(
      "{0}: no such file or folder, here or at {1}. Get it with: fedbench data fetch {0}", name,
      fetched.string());
}

}  // namespace fedbench
