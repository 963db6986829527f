#include "suites/symptoms/built_in.hpp"

#include <array>
#include <numeric>
#include <string_view>

#include "core/text.hpp"

namespace fedbench::symptoms {
namespace {

/// USA, China, Germany, Italy, Kenya.
using Countries = std::array<int, 5>;

struct PrintedRow {
  std::string_view symptom;
  Countries people;
};

constexpr Countries kSurveyed{373883, 55924, 747900, 34142, 14616};

/// The paper's Table 3 as printed, although its Table 4 gives some of these counts to other
/// symptoms.
constexpr std::array<PrintedRow, 16> kTable3{{
    {"Fever", {161330, 49157, 209412, 25606, 13161}},
    {"Cough", {186941, 37860, 299160, 12973, 10815}},
    {"Shortness of breath", {104687, 10401, 0, 0, 0}},
    {"Myalgia", {134784, 0, 0, 0, 0}},
    {"Runny nose", {22619, 18678, 194454, 0, 9025}},
    {"Sore throat", {74402, 7773, 157059, 0, 4194}},
    {"Headache", {127867, 7605, 0, 0, 8038}},
    {"Nausea/Vomiting", {42435, 2796, 0, 0, 0}},
    {"Abdominal pain", {28228, 0, 0, 0, 0}},
    {"Diarrhea", {71037, 2069, 0, 2048, 0}},
    {"Loss of smell or taste", {30845, 0, 157059, 0, 0}},
    {"Fatigue", {0, 21307, 0, 0, 0}},
    {"Muscle Pain", {0, 8276, 0, 0, 0}},
    {"Chills", {0, 6375, 0, 0, 0}},
    {"Nasal Congestion", {0, 2684, 0, 24923, 10231}},
    {"Pneumonia", {0, 0, 7479, 0, 0}},
}};

/// Each ends in a comma.
constexpr std::string_view kComplaints = R"(
migraine, dizziness, vertigo, fainting, lightheadedness, seizure, tremor, numbness, tingling,
paralysis, clumsiness, poor balance, slurred speech, stuttering, memory loss, confusion,
disorientation, drowsiness, insomnia, nightmares, sleepwalking, snoring, restless legs, twitching,
facial droop, poor concentration, blackout, anxiety, panic, low mood, mood swings, irritability,
agitation, apathy, hallucinations, paranoia, delusions, tearfulness, social withdrawal, nervousness,
blurred vision, double vision, tunnel vision, night blindness, red eyes, dry eyes, watery eyes,
itchy eyes, yellow eyes, sunken eyes, bulging eyes, eye strain, floaters, drooping eyelid,
swollen eyelid, light sensitivity, dilated pupils, squint, earache, ear discharge, blocked ear,
hearing loss, tinnitus, noise sensitivity, nosebleed, sneezing, sinus pressure, mouth breathing,
toothache, loose teeth, teeth grinding, bleeding gums, receding gums, mouth ulcers, dry mouth,
bad breath, drooling, cracked lips, blue lips, swollen lips, coated tongue, swollen tongue,
jaw clicking, locked jaw, hoarseness, lost voice, difficulty swallowing, choking, gagging, hiccups,
enlarged tonsils, swollen glands, neck lump, stiff neck, goiter, wheezing, phlegm, bloody sputum,
rapid breathing, shallow breathing, noisy breathing, sleep apnea, chest pain, chest tightness,
rib tenderness, palpitations, racing heart, slow pulse, irregular heartbeat, heart murmur, angina,
high blood pressure, low blood pressure, varicose veins, cold hands, cold feet, swollen ankles,
fluid retention, poor circulation, heartburn, acid reflux, indigestion, belching, bloating,
flatulence, constipation, stomach cramps, stomach ulcer, retching, regurgitation, black stool,
pale stool, bloody stool, rectal bleeding, hemorrhoids, anal itching, hernia, jaundice, colic,
enlarged liver, enlarged spleen, poor appetite, constant hunger, early satiety, food cravings,
excessive thirst, dehydration, weight loss, weight gain, obesity, wasting, frequent urination,
painful urination, urgent urination, dark urine, cloudy urine, frothy urine, bloody urine,
weak stream, urinary retention, incontinence, bedwetting, kidney stones, flank pain, pelvic pain,
groin lump, heavy periods, missed periods, irregular periods, menstrual cramps, spotting,
vaginal discharge, vaginal dryness, hot flashes, breast lump, breast tenderness, nipple discharge,
testicular swelling, impotence, low libido, infertility, morning sickness, backache, sciatica,
stooped posture, curved spine, frozen shoulder, tennis elbow, sprained wrist, weak grip,
trigger finger, clubbed fingers, hip pain, knee pain, locked knee, shin splints, calf cramps,
heel pain, flat feet, bunion, gout, arthritis, swollen joints, morning stiffness, creaking joints,
brittle bones, fracture, dislocation, limping, unsteady gait, frequent falls, spasms, rigidity,
limb weakness, rash, hives, itching, eczema, psoriasis, acne, pimples, blackheads, boils, abscess,
blisters, warts, calluses, corns, changing mole, freckles, dry skin, oily skin, peeling skin,
scaly patches, clammy skin, thin skin, pallor, flushing, redness, bruising, sunburn, frostbite,
stretch marks, scarring, slow healing, open sores, cold sores, oozing wound, insect bites,
hair loss, excess hair, graying hair, dandruff, itchy scalp, brittle nails, ingrown toenail,
discolored nails, night sweats, sweaty palms, body odor, heat intolerance, cold intolerance,
hypothermia, anemia, prolonged bleeding, low blood sugar, high blood sugar, allergy,
motion sickness, delayed growth, delayed puberty, frailty, yawning, hyperactivity, burning feet,
eye discharge, color blindness, stye, cataract, earwax, swollen face, facial pain, jaw pain,
oral thrush, sensitive teeth, gallstones, food intolerance, shoulder pain, neck pain, elbow pain,
wrist pain, ankle sprain, leg ulcer, swollen fingers, cracked heels, ringworm, shingles, scabies,
head lice, skin tags, cyst, dark circles, forgetfulness, compulsions, phobia, tics, loneliness,
)";

double everyone(const Countries& people) {
  return std::accumulate(people.begin(), people.end(), 0);
}

}  // namespace

std::vector<Prevalence> pooled_prevalence() {
  std::vector<Prevalence> table;
  table.reserve(kTable3.size());
  for (const PrintedRow& row : kTable3) {
    table.push_back({std::string(row.symptom), everyone(row.people) / everyone(kSurveyed)});
  }
  return table;
}

std::vector<std::string> built_in_phrases() {
  std::vector<std::string> phrases;
  for (std::string_view rest = kComplaints; rest.find(',') != std::string_view::npos;) {
    phrases.emplace_back(trimmed(rest.substr(0, rest.find(','))));
    rest.remove_prefix(rest.find(',') + 1);
  }
  return phrases;
}

}  // namespace fedbench::symptoms
