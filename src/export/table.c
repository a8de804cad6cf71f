// Tables are read by the polynomial through the nearest nodes, and continue along their tangent past their ends.
enum { MAX_AXES = 4, MAX_ORDER = 16 };

typedef struct {
    const double *nodes;
    const double *powers; // For each kind of cell and each power from the highest, a coefficient for each node.
    int len, order;
    double density; // The cells in a unit of length, or 0 if the nodes are not even.
    double x;
} Axis;

typedef struct {
    int order;
    size_t stride;
    double value[MAX_ORDER], slope[MAX_ORDER];
} Stencil;

// Fills in the weights, and returns the first node that they belong to.
static int weigh(const Axis *axis, Stencil *stencil) {
    const int order = axis->order;
    int cell = 0;
    double density = axis->density, across;
    if (density > 0) {
        const double place = (axis->x - axis->nodes[0]) * density;
        cell = place >= axis->len - 2 ? axis->len - 2 : place > 0 ? (int)(place + 1e-9) : 0;
        across = place - cell;
    } else {
        for (int span = axis->len - 1; span > 1; span -= span / 2) {
            cell += axis->nodes[cell + span / 2] <= axis->x ? span / 2 : 0;
        }
        density = 1 / (axis->nodes[cell + 1] - axis->nodes[cell]);
        across = (axis->x - axis->nodes[cell]) * density;
    }
    int first = cell + 1 - order / 2;
    first = first < 0 ? 0 : first > axis->len - order ? axis->len - order : first;
    const double *powers = axis->powers + (size_t)(axis->density > 0 ? cell - first : cell) * (size_t)(order * order);
    const double inside = across < 0 ? 0 : across > 1 ? 1 : across;
    double value[MAX_ORDER] = {0}, slope[MAX_ORDER] = {0};
    for (int power = 0; power < order; power++) {
        for (int node = 0; node < order; node++) {
            slope[node] = slope[node] * inside + value[node];
            value[node] = value[node] * inside + powers[power * order + node];
        }
    }
    for (int node = 0; node < order; node++) {
        stencil->value[node] = value[node] + slope[node] * (across - inside);
        stencil->slope[node] = slope[node] * density;
    }
    stencil->order = order;
    return first;
}

// Gives the value, and then the slope along each of the axes.
static void contract(const double *values, const Stencil *stencil, int axes, double *out) {
    double sums[MAX_AXES + 1] = {0}, inner[MAX_AXES + 1];
    if (axes == 1) {
        for (int node = 0; node < stencil->order; node++) {
            sums[0] += stencil->value[node] * values[node];
            sums[1] += stencil->slope[node] * values[node];
        }
    } else {
        for (int node = 0; node < stencil->order; node++) {
            contract(values + (size_t)node * stencil->stride, stencil + 1, axes - 1, inner);
            sums[0] += stencil->value[node] * inner[0];
            sums[1] += stencil->slope[node] * inner[0];
            for (int axis = 1; axis < axes; axis++) sums[axis + 1] += stencil->value[node] * inner[axis];
        }
    }
    memcpy(out, sums, sizeof sums);
}

// Writes the channels to out[0], and their slopes along axis a to out[a + 1], where those are not null.
static void look_up(const double *values, size_t channels, const Axis *axis, int axes, double *const *out) {
    Stencil stencils[MAX_AXES];
    size_t size = 1;
    for (int a = axes - 1; a >= 0; a--) {
        values += (size_t)weigh(axis + a, stencils + a) * size;
        stencils[a].stride = size;
        size *= (size_t)axis[a].len;
    }
    for (size_t channel = 0; channel < channels; channel++) {
        double parts[MAX_AXES + 1];
        contract(values + channel * size, stencils, axes, parts);
        for (int part = 0; part <= axes; part++) {
            if (out[part]) out[part][channel] = parts[part];
        }
    }
}
