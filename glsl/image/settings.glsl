// What the passes of one converter are compiled for.

#define NONE 0
#define NORMALISED 1
#define INTEGER 2
#define FLOAT 3
#define HALF 4
#define REPLICATED 5
#define PAIRED 6
#define BLEND 7
#define HARD 8
#define SPAN 9
#define LINEAR 10
#define HSV 11
#define TWO_BYTES 12

#define TEXELS $texels
#define CHROMA $chroma
#define HAS_TABLE $has_table
#define IS_BILINEAR $is_bilinear
#define BORDER $border
#define ROUNDS $rounds
#define COLOUR $colour
#define STORAGE $storage
#define IS_RESIZE $is_resize
#define ROUNDS_BETWEEN $rounds_between
#define SNAPS $snaps
#define DECODES $decodes
#define ENCODES $encodes
#define MULTIPLIES $multiplies
#define DIVIDES $divides
#define PER_FRAME $per_frame  // a flat input, or a uniform where there is no vertex shader of ours

const float TIE = $tie;  // A position this near a tie or an edge counts as on it.
const float TRUNCATION_SLACK = $truncation_slack;
